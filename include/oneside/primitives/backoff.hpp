#pragma once

#include "oneside/primitives/atomic.hpp"
#include "oneside/primitives/group.hpp"
#include "oneside/primitives/wait_table.hpp"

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

/// Puts a wait in the wait table, or brings its record up to date. Returns the record's index, or
/// kUnrecorded if the one that it tried was taken.
ONESIDE_COLD int record_wait(int index, WaitInfo awaited, uint64_t seen) {
  WaitTable& wait_table = Waiter::wait_table();
  Waiter::heed_host();
  if (index == kUnrecorded) {
    const uint64_t now = Waiter::clock();
    index = (static_cast<uint32_t>(now >> 10) + Waiter::thread()) % kWaitRecords;
    if (!claim(Waiter::claims().records[index])) return kUnrecorded;
    WaitRecord& record = wait_table.records[index];
    record.awaited = awaited;
    record.block = Waiter::block();
    record.thread = Waiter::thread();
    store(record.seen, seen);
    release_fence();
    store(record.since, now | 1);
  } else {
    store(wait_table.records[index].seen, seen);
  }
  return index;
}

ONESIDE_INLINE void withdraw_wait(int index) {
  store(Waiter::wait_table().records[index].since, uint64_t{0});
  release_fence();
  store(Waiter::claims().records[index], uint32_t{0});
}

/// The slow path of every wait. A short wait costs it one counter. A long one goes in the wait
/// table, gives way to other threads on a CPU, and on a GPU exits when the job ends.
class Backoff {
 public:
  Backoff() = default;
  Backoff(const Backoff&) = delete;
  Backoff& operator=(const Backoff&) = delete;
  ONESIDE_INLINE ~Backoff() {
    if (index_ != kUnrecorded) withdraw_wait(index_);
  }

  /// Call after each poll that found `seen` and not what is awaited.
  ONESIDE_INLINE void again(const WaitInfo& awaited, uint64_t seen) {
    if (__builtin_expect(waiter_.pause(), false)) index_ = record_wait(index_, awaited, seen);
  }

 private:
  Waiter waiter_;
  int index_ = kUnrecorded;
};

/// Calls `poll(seen)` until it returns true. `describe()` gives the WaitInfo.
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
  for (Backoff backoff; !poll(seen);) backoff.again(describe(), seen);
}

}  // namespace oneside
