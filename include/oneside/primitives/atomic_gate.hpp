#pragma once

#include "oneside/primitives/backoff.hpp"

namespace oneside {

/// Keeps one GPU's atomics on one PE apart from those that the PE's proxy makes with the CPU.
///
/// A GPU applies the atomics from other islands itself, through its UpdateQueue, and then this is
/// never closed. When it has no room for that, the proxy closes the gates of all GPUs of the
/// island, waits until nobody is inside, reads and writes the words, and opens the gates again. A
/// gate lies on the GPU that uses it, so passing it crosses no link.
struct alignas(128) AtomicGate {
  uint32_t inside;
  uint32_t closed;  ///< The proxy's. It shares a word with `inside`, so one atomic deals with both.

  /// A thread that is inside must not wait for the host.
  ONESIDE_INLINE void enter() {
    ONESIDE_NO_UNROLL
    for (Waiter waiter; apply({AtomicOp::add, 8, 1}, this) >> 32 != 0;) {
      leave();
      ONESIDE_NO_UNROLL
      do waiter.rest();
      while (load_word(this, 8) >> 32 != 0);
    }
    acquire_fence();
  }

  /// Leaves once the atomic that gave `result` has been applied, which it has when that is back. A
  /// fence that releases would cost three times as much.
  ONESIDE_INLINE void leave_after([[maybe_unused]] uint64_t result) {
#if ONESIDE_ON_GPU
    // Any use will do that keeps the atomic from becoming a reduction, which no fence acquires.
    if (static_cast<uint32_t>(result) == 0x9e3779b9U) __nanosleep(0);
#endif
    acquire_fence();
    leave();
  }

 private:
  ONESIDE_INLINE void leave() { apply({AtomicOp::add, 8, ~uint64_t{0}}, this); }
};

}  // namespace oneside
