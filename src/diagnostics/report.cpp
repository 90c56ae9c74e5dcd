#include "diagnostics/report.hpp"

#include <fmt/core.h>

#include <map>

#include "bootstrap/pe_list.hpp"
#include "platform/process_info.hpp"

namespace oneside {
namespace {

using namespace std::chrono_literals;

/// PEs by what is said of them, in the order in which each was first said.
class Groups {
 public:
  struct Group {
    std::string text;
    std::vector<int> pes;
    Clock::time_point since;
  };

  void add(int pe, const std::string& text, Clock::time_point since = Clock::time_point::max()) {
    const auto [place, is_new] = places_.try_emplace(text, groups_.size());
    if (is_new) groups_.push_back({text, {}, since});
    Group& group = groups_[place->second];
    if (group.pes.empty() || group.pes.back() != pe) group.pes.push_back(pe);
    group.since = std::min(group.since, since);
  }
  const std::vector<Group>& all() const { return groups_; }

 private:
  std::map<std::string, size_t> places_;
  std::vector<Group> groups_;
};

std::string name_team(const TeamStep& step) {
  if (step.is_active_set) return "an active set";
  const int team = step.team;
  constexpr std::array kPredefined{"the world team", "the shared team", "the node team"};
  return static_cast<size_t>(team) < kPredefined.size() ? kPredefined[team]
                                                        : fmt::format("team {}", team);
}

std::string name_caller(const Wait& wait) {
  if (!wait.in_program_kernel) return std::string(wait.call.view());
  return fmt::format("a kernel, block {}, thread {}{}", wait.block, wait.thread,
                     wait.threads > 1 ? " and others" : "");
}

/// Who has not arrived at each step, worked out once for all who have.
class MissingMembers {
 public:
  explicit MissingMembers(std::span<const PeState> pes) {
    for (int pe = 0; pe < std::ssize(pes); ++pe) {
      for (const Wait& wait : pes[pe].snapshot.waits()) {
        std::vector<int>& present = steps_[key_of(wait)].present;
        if (present.empty() || present.back() != pe) present.push_back(pe);
      }
    }
  }

  const std::string& at_step_of(const Wait& wait) {
    auto& [present, text] = steps_[key_of(wait)];
    if (!text) text = name_absent(wait.step.members, present);
    return *text;
  }

 private:
  /// Alike for waits that are at one step.
  using Key = std::tuple<bool, uint32_t, int, PeSet>;
  static Key key_of(const Wait& wait) {
    return {wait.on_gpu, wait.step.number, wait.step.key, wait.step.members};
  }

  static std::string name_absent(const PeSet& members, const std::vector<int>& present) {
    const auto count = members.size() - std::ssize(present);
    if (count <= 0) return "";
    std::optional<std::vector<int>> absent = members.list();
    if (!absent) return fmt::format("; not arrived: {} of its {} PEs", count, members.size());
    std::erase_if(*absent, [&](int pe) { return std::ranges::binary_search(present, pe); });
    return "; not arrived: " + name_pes(*absent);
  }

  struct Arrivals {
    std::vector<int> present;
    std::optional<std::string> text;
  };
  std::map<Key, Arrivals> steps_;
};

std::string describe_wait(MissingMembers& missing, const Wait& wait) {
  if (wait.step.team < 0) {
    return fmt::format("in {}, waiting for {}{}{}", name_caller(wait), wait.subject.view(),
                       wait.seen.view().empty() ? "" : "; it is ", wait.seen.view());
  }
  return fmt::format("in {} on {}{}", name_collective(wait), name_team(wait.step),
                     missing.at_step_of(wait));
}

std::string describe_liveness(const PeState& state) {
  switch (state.liveness) {
    case PeLiveness::starting: return "starting";
    case PeLiveness::finished: return "finalized";
    case PeLiveness::exited:
      return fmt::format("exited with status {} without finalizing", state.exit_status);
    case PeLiveness::halted: return "aborting";
    default: return "gone without finalizing";
  }
}

std::string describe_not_waiting(const PeState& state, char scheduler) {
  const std::string_view last = state.snapshot.last_collective.view();
  return fmt::format("not waiting in Oneside; {} after {}",
                     scheduler == 'R'   ? "running"
                     : scheduler == 'D' ? "blocked in the operating system"
                                        : "asleep",
                     last.empty() ? "init" : last);
}

}  // namespace

std::string format_age(Clock::duration age) {
  return fmt::format("{:.{}f} s", Seconds(age).count(), age < 10s ? 1 : 0);
}

std::string name_collective(const Wait& wait) {
  return fmt::format("{} ({})", name_caller(wait), wait.subject.view());
}

std::string name_process(const PeState& state) {
  const std::string process = state.pid != 0 ? fmt::format("process {}", state.pid) : "a process";
  return state.is_elsewhere() ? fmt::format("{} on {}", process, state.host.view()) : process;
}

std::string hang_report(std::span<const PeState> pes) {
  const Clock::time_point now = Clock::now();
  const auto stale = std::max<Clock::duration>(3s, 3 * update_period(static_cast<int>(pes.size())));
  MissingMembers missing(pes);
  Groups groups;
  for (int pe = 0; pe < static_cast<int>(pes.size()); ++pe) {
    const PeState& state = pes[pe];
    if (state.liveness != PeLiveness::present) {
      groups.add(pe, describe_liveness(state));
      continue;
    }
    const char scheduler = state.is_elsewhere() ? state.scheduler : process_stat(state.pid).state;
    if (scheduler == 'T' || scheduler == 't') {
      groups.add(pe, "stopped by a signal or a debugger");
    } else if (state.is_elsewhere() && now - state.snapshot.when > stale) {
      groups.add(pe, fmt::format("no status update from {} lately; its PEs may be stopped",
                                 state.host.view()));
    } else if (state.snapshot.waits().empty()) {
      groups.add(pe, describe_not_waiting(state, scheduler));
    }
    for (const Wait& wait : state.snapshot.waits()) {
      groups.add(pe, describe_wait(missing, wait), wait.since);
    }
    if (state.snapshot.unlisted_threads != 0) groups.add(pe, "more threads wait than are listed");
  }
  std::string report;
  for (const auto& [text, members, since] : groups.all()) {
    const bool timed = since != Clock::time_point::max();
    report +=
        fmt::format("\n  {}{}: {}", name_pes(members),
                    timed                 ? ", for " + format_age(now - since)
                    : members.size() == 1 ? fmt::format(" ({})", name_process(pes[members[0]]))
                                          : "",
                    text);
  }
  return report;
}

std::string format_mismatch(std::span<const PeState> pes, const Wait& wait) {
  Groups groups;
  std::map<std::string_view, uint32_t> first_digests;  // By subject.
  bool buffers_differ = false;
  for (int pe = 0; pe < static_cast<int>(pes.size()); ++pe) {
    for (const Wait& other : pes[pe].snapshot.waits()) {
      if (!other.step.same_team(wait.step)) continue;
      const bool odd =
          other.at_step_of(wait) &&
          first_digests.try_emplace(other.subject.view(), other.digest).first->second !=
              other.digest;
      groups.add(pe, name_collective(other) + (odd ? " with other symmetric buffers" : ""));
      buffers_differ = buffers_differ || odd;
    }
  }
  std::string calls;
  for (const auto& group : groups.all()) {
    calls += fmt::format("{} {} in {}; ", name_pes(group.pes), group.pes.size() == 1 ? "is" : "are",
                         group.text);
  }
  return fmt::format("collectives differ on {}: {}{} on all its PEs", name_team(wait.step), calls,
                     buffers_differ ? "pass the same part of the same object"
                                    : "make the same calls in the same order");
}

}  // namespace oneside
