#pragma once

#include "oneside/primitives/mlx5/work_request.hpp"

// One reliable connection of an mlx5 NIC. Plain data, laid out alike on both processors, and zero
// before libmlx5 is given it. send_queue.hpp has the threads' side.
//
// Slots are counted from the start of the connection, going round at 2^32. The NIC sees the lower
// 16 bits of such a count.

namespace oneside::mlx5 {

inline constexpr uint32_t kSlots = 1024;

ONESIDE_INLINE bool has_reached(uint32_t count, uint32_t target) {
  return static_cast<int32_t>(count - target) >= 0;
}

struct alignas(8) Progress {
  uint32_t completed;  ///< Slots whose requests the peer has carried out.
  uint32_t consumed;   ///< Entries of the completion queue that said so.
};

/// What the NIC reads and writes. It is in host memory, since libmlx5 prepares it with the CPU.
/// Each queue has whole pages of any size.
struct alignas(64 << 10) QueueMemory {
  struct Completion {
    uint8_t unused[54];
    uint8_t vendor_syndrome;
    uint8_t syndrome;
    /// From its lowest byte: the request's opcode, the queue pair (3 bytes), the request's index
    /// (2), a signature, and the entry's own opcode above the parity of its lap.
    uint64_t summary;
  };

  WordPair segments[kSlots * kSegmentsInSlot];
  Completion completions[kSlots];
  /// The doorbell records, big-endian: slots posted in the second, and entries consumed in the
  /// first.
  alignas(128) uint32_t send_record[2];
  alignas(128) uint32_t completion_record[2];
  /// As the threads last saw it, so that the host can look further without consuming.
  alignas(128) Progress progress;
  /// For each slot, where its request leaves a word that it fetches. Unwanted ones go in the last.
  alignas(128) uint64_t results[kSlots + 1];

  ONESIDE_INLINE WordPair& segment(uint32_t index, unsigned number) {
    return segments[(index * kSegmentsInSlot + number) % (kSlots * kSegmentsInSlot)];
  }

  /// Takes in the entry that follows `seen`, unless it has not come or tells of a failure.
  ONESIDE_INLINE bool advance(Progress& seen) {
    const uint64_t summary = load(completions[seen.consumed % kSlots].summary);
    if (!is_entry(summary, kSuccess, seen)) return false;
    const uint32_t index = swap_bytes(summary >> 32) >> 16;
    seen.completed += (index - seen.completed) % 65536 + 1;
    if (static_cast<Opcode>(summary) == Opcode::masked_compare_swap &&
        load(segment(index, 0).first) >> 56 > kSegmentsInSlot) {
      ++seen.completed;
    }
    ++seen.consumed;
    return true;
  }

  /// The entry that follows `seen` if it tells of a failure, or else null.
  ONESIDE_INLINE const Completion* failure_after(Progress seen) const {
    const Completion& next = completions[seen.consumed % kSlots];
    return is_entry(load(next.summary), kFailure, seen) ? &next : nullptr;
  }

  /// How many slots the NIC has been told of.
  ONESIDE_INLINE uint32_t posted_after(Progress seen) const {
    return seen.completed + (swap_bytes(load(send_record[1])) - seen.completed) % 65536;
  }

 private:
  static constexpr uint32_t kSuccess = 0;
  static constexpr uint32_t kFailure = 13;

  static ONESIDE_INLINE bool is_entry(uint64_t summary, uint32_t opcode, Progress seen) {
    return (summary >> 56 & 0xf1) == (opcode << 4 | seen.consumed / kSlots % 2);
  }
};

/// What the posting threads share. For kernels it is on the GPU, which has no atomics on host
/// memory.
struct alignas(128) QueueState {
  QueueMemory* memory;
  uint64_t remote_base;  ///< The address of the peer's heap.
  uint32_t results_key;  ///< The local one of `memory`.
  uint32_t queue_pair;   ///< Written last. Zero until the peer is connected.
  alignas(128) uint32_t reserved;
  /// A bit for each slot, which changes each time that the slot has been written.
  alignas(128) uint64_t written[kSlots / 64];
  /// Set while a thread rings and polls for all. Only that one changes the next two.
  alignas(128) uint32_t server;
  uint32_t rung;
  Progress progress;
  /// Whether a slot's place in QueueMemory::results has yet to be read.
  alignas(128) uint8_t unread[kSlots];
};

}  // namespace oneside::mlx5
