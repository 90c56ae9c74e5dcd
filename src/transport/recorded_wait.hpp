#pragma once

#include <utility>

#include "oneside/primitives/backoff.hpp"
#include "platform/call_hooks.hpp"

namespace oneside::network {

/// While it lives, no embedder can break off this thread's waits.
class Uninterrupted {
 public:
  Uninterrupted() = default;
  Uninterrupted(const Uninterrupted&) = delete;
  Uninterrupted& operator=(const Uninterrupted&) = delete;
  ~Uninterrupted() { CallHooks::current() = call_hooks_; }

 private:
  CallHooks* call_hooks_ = std::exchange(CallHooks::current(), nullptr);
};

/// Shows a wait that no thread polls for, for as long as it lives. It never throws.
class RecordedWait {
 public:
  explicit RecordedWait(const WaitInfo& awaited) {
    const Uninterrupted uninterrupted;
    // Which record a try goes for changes each microsecond.
    const uint64_t limit = Waiter::clock() + 2000 * uint64_t{kWaitRecords};
    do {
      index_ = record_wait(kUnrecorded, awaited, 0);
    } while (index_ == kUnrecorded && Waiter::clock() < limit);
  }
  RecordedWait(const RecordedWait&) = delete;
  RecordedWait& operator=(const RecordedWait&) = delete;
  ~RecordedWait() {
    if (index_ != kUnrecorded) withdraw_wait(index_);
  }

 private:
  int index_ = kUnrecorded;
};

}  // namespace oneside::network
