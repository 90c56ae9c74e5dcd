#pragma once

#include <unordered_map>

#include "transport/am/am_sender.hpp"

namespace oneside::network {

/// The operations that this PE starts, as Transport has them, and the replies that it is owed.
class RmaInitiator {
 public:
  explicit RmaInitiator(AmSender& sender) : sender_(sender) {}

  void put(Channel channel, RemoteAddress to, Payload payload, Done done);
  void get(Channel channel, Location to, RemoteAddress from, size_t bytes, Done done);
  void atomic(Channel channel, const Atomic& atomic, RemoteAddress word, Done done,
              uint64_t* result);
  void send(int pe, Message message, Done done);
  void fence(Channel channel) { ++order_of(channel).fences; }
  void flush(Channel channel, const Done& done);
  /// `done` is held until `pe` has carried out all that it has been sent, on any channel.
  void flush(int pe, Done done);
  /// Has `pe` put what it is sent from now on after what a NIC has written to its GPU.
  void follow_nic_writes(int pe) { sender_.add(pe, {.kind = OpKind::written}); }

  struct Destination {
    Location location;
    Done done;
  };
  /// Where a reply's bytes go; nothing if `pe` owes no such bytes.
  std::optional<Destination> take_reply(int pe, const OpHeader& reply);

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

  struct Order {
    uint64_t fences = 0;
    std::unordered_map<int, uint64_t> fences_at_last_write;
    std::unordered_map<int, Unflushed> unflushed;
  };

  Order& order_of(Channel channel) { return orders_[static_cast<int>(channel)]; }
  /// Whether `pe` has yet to hear of a fence.
  uint8_t take_fence(Channel channel, int pe);
  uint64_t expect(int pe, Location to, size_t bytes, Done done);

  AmSender& sender_;
  std::array<Order, kChannels> orders_;
  uint64_t last_token_ = 0;
  std::unordered_map<uint64_t, PendingReply> pending_;
  uint64_t discarded_ = 0;
};

}  // namespace oneside::network
