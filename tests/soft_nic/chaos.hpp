#pragma once

#include <algorithm>
#include <chrono>
#include <random>

#include "settings.hpp"

namespace soft_nic {

using Clock = std::chrono::steady_clock;
using Microseconds = std::chrono::microseconds;

/// One stage of one queue pair, at which work may be held up.
struct Gate {
  Clock::time_point closed_until;
  uint64_t passes_left = 0;

  /// Says that the stage ran dry, so that a lone request is held up as often as a whole stream.
  void rest() { passes_left = 0; }
};

/// The NIC thread's time, and its choices. With no seed it delays and reorders nothing.
class Chaos {
 public:
  explicit Chaos(uint64_t stream) : stream_(stream) { reseed(); }
  void reseed() { random_.seed(settings().seed.value_or(0) * 1024 + stream_); }

  void begin_pass() {
    now_ = Clock::now();
    wake_at_ = Clock::time_point::max();
  }
  Clock::time_point now() const { return now_; }
  /// When the first thing that this pass held up may go on.
  Clock::time_point wake_at() const { return wake_at_; }

  uint64_t below(uint64_t limit) { return random_() % limit; }
  bool percent(uint64_t chance) { return chance != 0 && below(100) < chance; }
  bool one_in(uint64_t count) { return settings().seed && below(count) == 0; }

  /// A moment shortly ahead, or now.
  Clock::time_point soon() {
    return one_in(2) ? now_ + Microseconds(below(one_in(16) ? 2000 : 128)) : now_;
  }
  bool is_ahead(Clock::time_point moment) {
    if (moment <= now_) return false;
    wake_at_ = std::min(wake_at_, moment);
    return true;
  }
  void close(Gate& gate) { gate.closed_until = now_ + Microseconds(1 + below(128)); }

  /// Whether the next item at `gate` must wait.
  bool holds(Gate& gate) {
    if (!settings().seed) return false;
    if (gate.passes_left == 0) {
      gate.closed_until = std::max(gate.closed_until, soon());
      gate.passes_left = 1 + below(uint64_t{1} << below(9));
    }
    if (is_ahead(gate.closed_until)) return true;
    --gate.passes_left;
    return false;
  }

 private:
  uint64_t stream_;
  std::mt19937_64 random_;
  Clock::time_point now_, wake_at_;
};

}  // namespace soft_nic
