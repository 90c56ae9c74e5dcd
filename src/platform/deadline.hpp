#pragma once

#include <poll.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <span>

#include "platform/call_hooks.hpp"
#include "platform/error.hpp"
#include "platform/units.hpp"

namespace oneside {

/// The moment at which a wait gives up; by default, never.
class Deadline {
 public:
  Deadline() = default;
  static Deadline after(Seconds time) {
    return Deadline(Clock::now() + std::chrono::duration_cast<Clock::duration>(time));
  }
  /// As the settings have it: a limit of 0 is none.
  static Deadline within(Seconds limit) { return limit.count() > 0 ? after(limit) : Deadline(); }

  bool passed() const { return Clock::now() >= when_; }
  Deadline or_sooner(Deadline other) const { return Deadline(std::min(when_, other.when_)); }

  /// Sleeps until one of `events` happens, and returns false if this moment comes first.
  bool wait(std::span<pollfd> events) const {
    while (true) {
      const auto left = std::chrono::nanoseconds(when_ - std::min(when_, Clock::now())).count();
      const timespec time{left / 1'000'000'000, left % 1'000'000'000};
      const bool for_ever = when_ == Clock::time_point::max();
      const int ready = ::ppoll(events.data(), events.size(), for_ever ? nullptr : &time, nullptr);
      if (ready >= 0) return ready > 0;
      if (errno != EINTR) fail_errno("wait for other processes");
      CallHooks::consult();
    }
  }
  bool wait(int descriptor, short event) const {
    pollfd one{descriptor, event, 0};
    return wait({&one, 1});
  }
  void sleep() const { wait({}); }

 private:
  using Clock = std::chrono::steady_clock;
  explicit Deadline(Clock::time_point when) : when_(when) {}

  Clock::time_point when_ = Clock::time_point::max();
};

/// Whether reading `descriptor` would return at once.
inline bool readable(int descriptor) { return Deadline::after({}).wait(descriptor, POLLIN); }

}  // namespace oneside
