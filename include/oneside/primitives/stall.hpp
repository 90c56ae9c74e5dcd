#pragma once

#include "oneside/primitives/atomic.hpp"
#include "oneside/primitives/board.hpp"
#include "oneside/primitives/group.hpp"

#if ONESIDE_ON_GPU
#include "oneside/primitives/gpu/waiter.hpp"
#else
#include "oneside/primitives/cpu/waiter.hpp"
#endif

namespace oneside {

inline constexpr int kUnrecorded = -1;

ONESIDE_INLINE bool claim(uint32_t& owner) {
  return load(owner) == 0 && apply({AtomicOp::swap, sizeof owner, 1}, &owner) == 0;
}

/// Puts a wait on the board, or brings its record up to date. Returns the record's index, or
/// kUnrecorded if the one that it tried was taken.
ONESIDE_INLINE int record_wait(int index, const Awaited& awaited, uint64_t seen) {
  Board& board = Waiter::board();
  Waiter::heed_host();
  if (index == kUnrecorded) {
    const uint64_t now = Waiter::clock();
    index = (static_cast<uint32_t>(now >> 10) + Waiter::thread()) % kWaitRecords;
    if (!claim(Waiter::claims().records[index])) return kUnrecorded;
    WaitRecord& record = board.records[index];
    record.awaited = awaited;
    record.block = Waiter::block();
    record.thread = Waiter::thread();
    store(record.seen, seen);
    release_fence();
    store(record.since, now | 1);
  } else {
    store(board.records[index].seen, seen);
  }
  return index;
}

ONESIDE_INLINE void withdraw_wait(int index) {
  store(Waiter::board().records[index].since, uint64_t{0});
  release_fence();
  store(Waiter::claims().records[index], uint32_t{0});
}

/// The slow path of every wait. A short wait costs it one counter. A long one goes on the board,
/// gives way to other threads on a CPU, and on a GPU exits when the job ends.
class Stall {
 public:
  Stall() = default;
  Stall(const Stall&) = delete;
  Stall& operator=(const Stall&) = delete;
  ONESIDE_INLINE ~Stall() {
    if (index_ != kUnrecorded) withdraw_wait(index_);
  }

  /// Call after each poll that found `seen` and not what is awaited.
  ONESIDE_INLINE void again(const Awaited& awaited, uint64_t seen) {
    if (__builtin_expect(waiter_.pause(), false)) index_ = record_wait(index_, awaited, seen);
  }

 private:
  Waiter waiter_;
  int index_ = kUnrecorded;
};

/// Calls `poll(seen)` until it returns true. `describe()` gives the Awaited.
template <class Poll, class Describe>
ONESIDE_INLINE void poll_until(Poll poll, Describe describe) {
  uint64_t seen = 0;
#if ONESIDE_ON_GPU
  // Even skipping the slow path's instructions would add a tenth to a short wait.
  ONESIDE_NO_UNROLL
  for (int polls = 0; polls < 1024; ++polls) {
    if (poll(seen)) return;
  }
#endif
  ONESIDE_NO_UNROLL
  for (Stall stall; !poll(seen);) stall.again(describe(), seen);
}

}  // namespace oneside
