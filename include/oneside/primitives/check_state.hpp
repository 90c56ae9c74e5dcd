#pragma once

#include "oneside/primitives/atomic.hpp"

// What kernels compiled with ONESIDE_CHECK use in a job that runs with checks. It is in the GPU's
// memory, and starts as zeros.

namespace oneside {

/// The end of a transfer, an update of a word, or the one and then the other.
struct Delivery {
  char* to;
  const char* from;
  uint32_t bytes;
  Atomic update;
  void* word;  ///< Null for no update.
};

/// Deliveries that have been held back. A bit stands for each place.
struct DelayQueue {
  static constexpr unsigned kPlaces = 32;
  static constexpr unsigned kMostBytes = 256;

  uint32_t taken;  ///< From the claim of a place until its delivery has arrived.
  uint32_t ready;  ///< From then until a thread takes the delivery on.
  Delivery deliveries[kPlaces];
  alignas(16) char staged[kPlaces][kMostBytes];
};

struct CheckState {
  static constexpr unsigned kMostAllocations = 16384;

  struct Options {
    uint32_t seed;
    uint32_t holds_back;
  };
  /// As offsets in the heap.
  struct Extent {
    uint64_t begin;
    uint64_t end;
  };

  Options options;
  uint32_t throws;  ///< Of the dice.
  DelayQueue delay_queue;
  uint32_t edition;  ///< Odd while the host rewrites the allocations, or if they are too many.
  uint32_t allocation_count;
  Extent allocations[kMostAllocations];  ///< In ascending order.

  /// A word for each team follows: nonzero while a group is in one of its collectives.
  static ONESIDE_INLINE constexpr size_t bytes(int teams) {
    return sizeof(CheckState) + teams * sizeof(uint32_t);
  }
  ONESIDE_INLINE uint32_t& team_in_use(int team) {
    return reinterpret_cast<uint32_t*>(this + 1)[team];
  }
};

}  // namespace oneside
