#include "diagnostics/deadlock_detector.hpp"

#include "bootstrap/pe_list.hpp"
#include "diagnostics/job_view.hpp"
#include "diagnostics/report.hpp"
#include "diagnostics/threads.hpp"

namespace oneside {
namespace {

using namespace std::chrono_literals;

/// Shorter waits are left alone. It also lets the other members post theirs.
constexpr auto kLasting = 250ms;
constexpr auto kConfirmationTime = 500ms;

bool lasts(const Wait& wait, const WaitSnapshot& snapshot) {
  return snapshot.when - wait.since >= kLasting;
}

}  // namespace

DeadlockDetector::~DeadlockDetector() {
  if (gpu_idle_.valid()) gpu_idle_.wait();
}

bool DeadlockDetector::Suspicion::confirmed(const Wait& wait, Clock::time_point now) {
  // The times of a PE on another node are known only roughly.
  const bool same_wait =
      std::chrono::abs(wait.since - std::exchange(wait_since_, wait.since)) < kLasting;
  if (!same_wait || now - last_ > kConfirmationTime) first_ = now;
  last_ = now;
  return now - first_ >= kConfirmationTime;
}

/// If any two members at a step differ, so do two neighbours.
bool DeadlockDetector::differs_from_next(const Wait& wait) const {
  const Members members = job_.members_or_none(wait.step.team);
  for (int places = 1; places < members.size; ++places) {
    const int pe = members.pe(members.after(places));
    const WaitSnapshot theirs = membership_.status_table.state_of(pe).snapshot;
    // An older snapshot may be of an earlier team that had the same number and members.
    if (membership_.status_table.is_elsewhere(pe) && theirs.when < wait.since + kLasting) continue;
    for (const Wait& other : theirs.waits()) {
      if (other.at_step_of(wait)) return other.digest != wait.digest && lasts(other, theirs);
    }
  }
  return false;
}

/// The members that have exited, less any that is known to have finished the step first.
std::vector<int> DeadlockDetector::exited_members(const Wait& wait) const {
  std::vector<int> gone;
  if (!membership_.status_table.anyone_gone()) return gone;
  const Members members = job_.members_or_none(wait.step.team);
  for (int member = 0; member < members.size; ++member) {
    const int pe = members.pe(member);
    if (membership_.status_table.liveness(pe) != PeLiveness::exited) continue;
    const std::optional<StepCounts> steps =
        membership_.status_table.final_steps(pe, job_.number_on(wait.step.team, member));
    if (wait.on_gpu || (steps && wait.step.is_beyond(*steps))) gone.push_back(pe);
  }
  std::ranges::sort(gone);
  return gone;
}

bool DeadlockDetector::gpu_went_idle([[maybe_unused]] const Wait& wait) {
  if (gpu_idle_.valid() && gpu_idle_.wait_for(0s) != std::future_status::ready) return false;
  if (gpu_idle_.valid() && gpu_asked_ > wait.since) return true;
  gpu_asked_ = Clock::now();
  gpu_idle_ = start_background_task([gpu = membership_.gpu.load()] { gpu->drain(); });
  return false;
}

/// Whether this PE waits for the team on the CPU while a member waits for it on the GPU, in a
/// collective that this PE has neither done nor queued.
bool DeadlockDetector::passed_by_on_gpu(const Wait& wait, const WaitSnapshot& snapshot) {
  if (wait.on_gpu || membership_.gpu == nullptr) return false;
  if (std::ranges::any_of(snapshot.waits(), &Wait::on_gpu)) return false;
  const Members members = job_.members_or_none(wait.step.team);
  for (int member = 0; member < members.size; ++member) {
    const WaitSnapshot theirs = membership_.status_table.state_of(members.pe(member)).snapshot;
    if (snapshot.when - theirs.when > kLasting) continue;
    if (std::ranges::any_of(theirs.waits(), [&](const Wait& w) { return w.at_step_of(wait); })) {
      continue;
    }
    for (const Wait& other : theirs.waits()) {
      if (other.on_gpu && other.step.same_team(wait.step) && lasts(other, theirs)) {
        return gpu_went_idle(wait) && passed_by_.confirmed(other, snapshot.when);
      }
    }
  }
  return false;
}

std::optional<std::string> DeadlockDetector::find(const WaitSnapshot& snapshot) {
  bool suspected = false;
  for (const Wait& wait : snapshot.waits()) {
    if (job_.members_or_none(wait.step.team).size < 0 || !lasts(wait, snapshot)) continue;
    // Across nodes the delay lets every member's wait arrive, so that the message names them all.
    const bool differs = differs_from_next(wait) &&
                         (!membership_.relay ||
                          snapshot.when - wait.since >= kLasting + 3 * update_period(job_.n_pes()));
    if (differs || passed_by_on_gpu(wait, snapshot)) {
      if (!membership_.status_table.claim_last_word()) return std::nullopt;
      return format_mismatch(membership_.status_table.all_states(), wait);
    }
    const std::vector<int> gone = exited_members(wait);
    if (gone.empty()) continue;
    if (wait.on_gpu &&
        (std::exchange(suspected, true) || !member_exited_.confirmed(wait, snapshot.when))) {
      continue;
    }
    return fmt::format("{} exited without finalizing, but PE {} waits for {} in {}", name_pes(gone),
                       job_.my_pe(), gone.size() == 1 ? "it" : "them", name_collective(wait));
  }
  return std::nullopt;
}

}  // namespace oneside
