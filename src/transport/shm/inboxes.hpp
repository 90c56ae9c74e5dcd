#pragma once

#include <atomic>
#include <functional>
#include <span>
#include <vector>

#include "platform/mapping.hpp"
#include "transport/am/wire.hpp"

namespace oneside::network {

/// An inbox of packets for each PE of a node, in one file that they all map. Packets arrive in any
/// order, so a sender that stops halfway holds up nobody. No call blocks.
class Inboxes {
 public:
  static constexpr size_t kMostPacketBytes = kMostMessageBytes;

  /// What travels with a packet's bytes. It means nothing here.
  struct Label {
    uint32_t kind;
    int32_t source;
    uint64_t id;
    uint64_t number;
  };

  /// The file starts as zeros, and takes memory only as the inboxes fill.
  static size_t file_bytes(size_t n_pes) { return n_pes * sizeof(Inbox); }

  /// `pes` ascend. `bells` has an eventfd for each, or none for one that is not to be reached.
  Inboxes(const Descriptor& file, std::span<const int> pes, std::vector<Descriptor> bells,
          int my_pe);

  int my_pe() const { return my_pe_; }
  bool reaches(int pe) const;

  /// False if `pe`'s inbox is full.
  bool try_post(int pe, const Label& label, std::span<const char> bytes);
  /// Hands over the packets that have come, and tells whether there were any.
  bool take_all(const std::function<void(const Label&, std::span<const char>)>& take);

  /// As MessageChannel's.
  int prepare_to_sleep();
  /// Ends `pe`'s sleep, if it is asleep.
  void wake(int pe);

 private:
  struct alignas(64) Slot {
    Label label;
    uint32_t size;
    char bytes[kMostPacketBytes];
  };

  /// A slot's bit is set in `claimed` by its sender, then in `filled`, and cleared by the owner.
  struct Inbox {
    alignas(128) std::atomic<uint64_t> claimed;
    alignas(128) std::atomic<uint64_t> filled;
    std::atomic<bool> asleep;
    alignas(128) Slot slots[64];
  };

  size_t rank_of(int pe) const { return std::ranges::lower_bound(pes_, pe) - pes_.begin(); }
  Inbox& inbox_of(int pe) const { return reinterpret_cast<Inbox*>(memory_.data())[rank_of(pe)]; }

  Mapping memory_;
  std::vector<int> pes_;
  std::vector<Descriptor> bells_;
  int my_pe_;
};

}  // namespace oneside::network
