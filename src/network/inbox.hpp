#pragma once

#include <unordered_map>

#include "network/mailbox.hpp"
#include "network/requests.hpp"

namespace oneside::network {

/// Carries out what peers send, in the order in which each sent it. Nothing from the wire reaches
/// memory but through here.
class Inbox {
 public:
  struct Parts {
    LocalMemory& memory;
    Outbox& outbox;
    Requests& requests;
    Mailbox& mailbox;
  };
  Inbox(const Parts& parts, const Key& key, int n_pes)
      : to_(parts), key_(key), n_pes_(n_pes), least_credit_(window_bytes(n_pes) / 4) {}

  /// Returns false, having dropped it, for a message without the job's key.
  ///
  /// This and work() throw for a message that has the key but that no proxy would send, such as one
  /// that reaches outside symmetric memory. It has then touched nothing outside.
  bool add(Bytes message, std::unique_ptr<Transport::Offer> offer);

  /// Tells whether there was any to do.
  bool work();

 private:
  struct Parcel {
    Bytes message;
    std::unique_ptr<Transport::Offer> offer;
  };

  struct Source {
    int pe = 0;
    uint32_t next = 0;
    std::unordered_map<uint32_t, Parcel> waiting;
    size_t uncredited = 0;  ///< The charges of messages that have been carried out.
    int landing = 0;        ///< Offers that have been accepted and are not yet in their place.
    bool active = false;
  };

  /// An offer's bytes on their way.
  struct Landing {
    Source* source;
    Record record;
    Requests::Destination destination;
    std::shared_ptr<char> staging;
    Bytes note;
  };

  bool take_if_credit(int pe, const Bytes& message);
  bool take_next(Source& source);
  void carry_out(int pe, const Record& record, const char* bytes);
  void accept(Source& source, const Record& record, Transport::Offer& offer);
  void land(Landing& landing);
  Location exposed(int pe, Spot spot, size_t bytes) const;
  Requests::Destination destination_of(int pe, const Record& record);
  void apply_atomic(int pe, const Record& record);
  void post(int pe, const Record& record, Bytes bytes);

  Parts to_;
  Key key_;
  int n_pes_;
  size_t least_credit_;
  std::unordered_map<int, Source> sources_;
  std::vector<Source*> active_;
  std::vector<std::shared_ptr<Landing>> landed_;
};

}  // namespace oneside::network
