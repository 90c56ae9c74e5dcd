#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <span>
#include <string_view>

#include "diagnostics/pe_set.hpp"
#include "oneside/primitives/wait_table.hpp"
#include "platform/settings.hpp"

// What a PE tells other processes about itself. Plain data with no pointers.

namespace oneside {

/// The same in every process of a node.
using Clock = std::chrono::steady_clock;

/// How often each PE's state goes to the other nodes. It grows with the job, so that the traffic on
/// a connection does not.
inline Clock::duration update_period(int n_pes) {
  return std::chrono::milliseconds(std::max(200, n_pes));
}

/// A string that is cut to `Capacity` bytes.
template <size_t Capacity>
class Text {
 public:
  Text(std::string_view text = {}) { text.copy(bytes_.data(), Capacity); }
  std::string_view view() const { return {bytes_.begin(), std::ranges::find(bytes_, '\0')}; }
  bool operator==(const Text&) const = default;

 private:
  std::array<char, Capacity> bytes_{};
};

/// How many steps of a team's collectives the CPU has taken for a PE.
struct StepCounts {
  uint32_t for_host = 0;
  uint32_t for_gpu = 0;  ///< Of those on GPU memory that span islands.
};

/// A step of a team's collectives.
struct TeamStep {
  int team = -1;  ///< This PE's number for it; negative for none.
  int key = -1;   ///< Its first member's number for it.
  uint32_t number = 0;
  bool for_gpu = false;  ///< As in StepCounts.
  bool is_active_set = false;
  PeSet members;

  /// Steps are numbered in 31 bits.
  bool is_beyond(StepCounts taken) const {
    return static_cast<int32_t>(((for_gpu ? taken.for_gpu : taken.for_host) - number) << 1) <= 0;
  }

  bool same_team(const TeamStep& other) const {
    return team >= 0 && key == other.key && members == other.members;
  }
};

/// Threads of one PE that wait for the same thing.
struct Wait {
  Clock::time_point since;
  Text<64> call;
  /// For a collective, all that its members must agree on; otherwise the condition.
  Text<160> subject;
  uint32_t digest;  ///< A collective's. It covers the subject, and the buffers too.
  Text<24> seen;
  TeamStep step;
  bool on_gpu;
  bool in_program_kernel;
  uint32_t block;  ///< These two are of the first thread.
  uint32_t thread;
  uint32_t threads;

  bool at_step_of(const Wait& other) const {
    return on_gpu == other.on_gpu && step.number == other.step.number && step.same_team(other.step);
  }
};

enum class PeLiveness : uint32_t {
  starting,
  present,
  finished,  ///< It has finalized.
  exited,    ///< Through exit(), without finalizing.
  vanished,  ///< By a signal, or by _exit().
  halted,    ///< It is exiting because the job is aborting.
};

/// What a PE's watchdog saw when it last sampled.
struct WaitSnapshot {
  static constexpr size_t kMostWaits = 12;

  Clock::time_point when;
  Text<64> last_collective;
  uint32_t unlisted_threads = 0;
  uint32_t count = 0;
  std::array<Wait, kMostWaits> listed;

  std::span<const Wait> waits() const {
    return {listed.data(), std::min<size_t>(count, kMostWaits)};
  }
};

struct PeState {
  PeLiveness liveness;
  int pid;
  int exit_status;  ///< For PeLiveness::exited.
  Text<40> host;    ///< Empty for a PE of this node.
  char scheduler;   ///< Of a PE elsewhere: the letter that `ps` showed there.
  WaitSnapshot snapshot;

  bool is_elsewhere() const { return !host.view().empty(); }
};

/// How many steps of each team's collectives a PE had taken when it exited, for the first teams.
using FinalSteps = std::array<StepCounts, 512>;

}  // namespace oneside
