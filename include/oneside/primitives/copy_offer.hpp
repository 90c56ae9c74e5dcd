#pragma once

#include "oneside/primitives/memory.hpp"

// A copy that the host asks of whichever GPU thread comes by first. A call into the CUDA driver
// can block for as long as a kernel runs, and cannot be taken back; an offer can.

namespace oneside {

/// In pinned host memory. Neither processor has atomics on the other's stores, so each side stores
/// its intent, fences, and then loads the other's.
struct CopyOffer {
  // The host's.
  uint32_t offered;  ///< The offer's number, or 0 for none. The rest is fixed while it is set.
  uint32_t bytes;    ///< 1, 2, 4 or a multiple of 8. Both addresses are aligned to that, up to 8.
  char* to;
  const char* from;
  // The GPU's: the numbers of the offers that it last began to look at, left, and copied.
  uint32_t entered;
  uint32_t left;
  uint32_t copied;

#if !ONESIDE_ON_GPU
  /// `number` is not 0, and differs from the last.
  void post(uint32_t number, char* dest, const char* source, uint32_t size) {
    to = dest;
    from = source;
    bytes = size;
    store(offered, number);
  }

  bool is_done(uint32_t number) const { return load(copied) == number; }

  /// Once is_withdrawn(), the copy is done or never will be.
  void withdraw() {
    store(offered, uint32_t{0});
    complete_stores();
  }
  bool is_withdrawn(uint32_t number) const {
    return load(entered) != number || load(left) == number;
  }
#endif

  // For one taker at a time: enter(), and if that is true copy() and then leave(true).

  ONESIDE_INLINE bool enter() {
    const uint32_t number = load(offered);
    if (number == 0 || number == load(entered)) return false;
    store(entered, number);
    complete_stores();
    if (acquire_word(&offered, sizeof offered) == number) return true;
    leave(false);
    return false;
  }

  /// Few registers matter more than speed, since this is in every kernel that waits.
  template <class Group>
  ONESIDE_INLINE void copy(Group group) const {
    const uint32_t size = load(bytes);
    if (size < 8 && group.rank() == 0) {
      const uint64_t word = load_word(load(from), size);
      store_word(load(to), word, size);
    }
    ONESIDE_NO_UNROLL
    for (auto at = static_cast<int>(size - 8 - 8 * group.rank()); at >= 0; at -= 8 * group.size()) {
      const uint64_t word = load_word(load(from) + at, 8);
      store_word(load(to) + at, word, 8);
    }
  }

  ONESIDE_INLINE void leave(bool has_copied) {
    const uint32_t number = load(entered);
    complete_stores();
    if (has_copied) store(copied, number);
    complete_stores();
    store(left, number);
  }
};

}  // namespace oneside
