#pragma once

#include "oneside/primitives/atomic.hpp"

// The small puts and the atomics that have come from other islands, which the proxy hands to a
// kernel in batches. The copy engine has no atomics, and takes microseconds for each write.

namespace oneside {

struct alignas(16) Update {
  char* to;
  uint64_t operand;   ///< For a put that is no single word, where its bytes are.
  uint64_t expected;  ///< The kernel leaves an atomic's result here.
  uint16_t bytes;
  uint16_t phase;  ///< Those of one phase of a window may be applied in any order.
  AtomicOp op;
  bool is_put;
  bool fetches;
  bool fenced;  ///< Whether a fence lies before it.

  ONESIDE_INLINE bool is_word() const {
    return bytes <= 8 && ((bytes | address_of(to)) & (bytes - 1)) == 0;
  }
  ONESIDE_INLINE Atomic atomic() const {
    return {op, static_cast<uint8_t>(bytes), operand, expected};
  }
};

/// In pinned host memory, and zero at the start. The proxy launches a kernel when it has a batch,
/// and the kernel stays a little for the next.
///
/// A launch may find no room on the GPU, and cannot be taken back, but a batch can. Neither
/// processor has atomics on the other's stores, so each side stores its intent, fences, and then
/// loads the other's.
struct UpdateQueue {
  /// Updates are applied this many at a time, one for each thread, with a fence between windows.
  static constexpr unsigned kWindow = 256;
  static constexpr unsigned kMostUpdates = 16 * kWindow;

  uint64_t offered;  ///< The host's: a batch's number times 2^16, plus its updates; or 0.
  // The GPU's.
  alignas(64) uint64_t applied;  ///< As `offered` was.
  uint32_t started;              ///< The numbers of launches.
  uint32_t ended;

  alignas(64) Update updates[kMostUpdates];
  alignas(64) char bytes[1 << 20];

  static ONESIDE_INLINE unsigned updates_in(uint64_t batch) { return batch % (1 << 16); }

  // For the kernel's first thread: begin(), then next() and finish() for each batch, and end().

  /// Returns the last batch that was applied.
  ONESIDE_INLINE uint64_t begin(uint32_t launch) {
    store(started, launch);
    complete_stores();
    return load(applied);
  }
  /// The batch after `last`, or 0 if there is none yet.
  ONESIDE_INLINE uint64_t next(uint64_t last) const {
    const uint64_t batch = poll_word(&offered, 8);
    if (batch == last || batch == 0) return 0;
    end_polling();
    return batch;
  }
  ONESIDE_INLINE void finish(uint64_t batch) {
    release_fence();
    store(applied, batch);
  }
  ONESIDE_INLINE void end(uint32_t launch) {
    release_fence();
    store(ended, launch);
  }

#if !ONESIDE_ON_GPU
  /// Takes the batch back and returns true, unless `launch` has started.
  bool withdraw(uint32_t launch) {
    const uint64_t batch = offered;
    store(offered, uint64_t{0});
    complete_stores();
    if (load(started) != launch) return true;
    store(offered, batch);
    return false;
  }
#endif
};

}  // namespace oneside
