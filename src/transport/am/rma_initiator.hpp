#pragma once

#include <unordered_map>

#include "transport/am/am_sender.hpp"

namespace oneside::network {

/// The operations that this PE starts, and the replies that it is owed. A peer carries them out in
/// order, except that puts with no fence between them may overlap.
class RmaInitiator {
 public:
  explicit RmaInitiator(AmSender& sender) : sender_(sender) {}

  /// `done` is held until the source is free.
  void put(RemoteAddress to, Payload payload, Done done = nullptr);
  /// `done` is held until the bytes are there.
  void get(Location to, RemoteAddress from, size_t bytes, Done done = nullptr);
  /// With a `done`, it is held until the operation has been applied, and `result`, unless null, has
  /// what the word held.
  void atomic(const Atomic& atomic, RemoteAddress word, Done done = nullptr,
              uint64_t* result = nullptr);
  /// Up to kMostRendezvousBytes for `pe`'s mailbox. They get there after earlier puts have landed.
  void message(int pe, uint64_t channel, uint64_t subject, Bytes bytes, Done done);

  void fence() { ++fences_; }
  /// `done` is held until every earlier operation is complete.
  void quiet(const Done& done);

  struct Destination {
    Location location;
    Done done;
  };
  /// Where a reply's bytes go; nothing if `pe` owes no such bytes.
  std::optional<Destination> take_reply(int pe, const OpHeader& reply);

  /// Whether to wait before starting more. What is under way ends without the program's help.
  bool is_full() const;
  bool is_idle() const { return sender_.is_idle() && pending_.empty(); }
  bool needs(int pe) const;

 private:
  struct PendingReply {
    int pe;
    Destination destination;
    size_t bytes;
    size_t missing;
  };
  /// A peer that has had operations since the last flush that it answered.
  struct Unflushed {
    bool since_flush = false;
    std::weak_ptr<Completion> flush;
  };

  uint64_t expect(int pe, Location to, size_t bytes, Done done);

  AmSender& sender_;
  uint64_t fences_ = 0;
  std::unordered_map<int, uint64_t> fences_at_last_put_;
  uint64_t last_token_ = 0;
  std::unordered_map<uint64_t, PendingReply> pending_;
  std::unordered_map<int, Unflushed> unflushed_;
  uint64_t discarded_ = 0;
};

}  // namespace oneside::network
