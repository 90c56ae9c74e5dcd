#include "diagnostics/deadlocks.hpp"

#include "bootstrap/pe_list.hpp"
#include "diagnostics/report.hpp"
#include "diagnostics/threads.hpp"
#include "runtime/job.hpp"

#if ONESIDE_WITH_CUDA
#include "runtime/gpu/gpu_engine.hpp"
#endif

namespace oneside {
namespace {

using namespace std::chrono_literals;

/// Shorter waits are left alone. It also lets the other members post theirs.
constexpr auto kLasting = 250ms;
constexpr auto kConfirmationTime = 500ms;

bool lasts(const Wait& wait, const WaitSnapshot& sighting) {
  return sighting.when - wait.since >= kLasting;
}

}  // namespace

Deadlocks::~Deadlocks() {
  if (gpu_idle_.valid()) gpu_idle_.wait();
}

bool Deadlocks::Suspicion::confirmed(const Wait& wait, Clock::time_point now) {
  // The times of a PE on another node are known only roughly.
  const bool same_wait =
      std::chrono::abs(wait.since - std::exchange(wait_since_, wait.since)) < kLasting;
  if (!same_wait || now - last_ > kConfirmationTime) first_ = now;
  last_ = now;
  return now - first_ >= kConfirmationTime;
}

/// If any two members at a step differ, so do two neighbours.
bool Deadlocks::differs_from_next(const Wait& wait) const {
  for (int places = 1; places < job_.n_pes(); ++places) {
    const int pe = (job_.my_pe() + places) % job_.n_pes();
    if (!wait.step.members[pe]) continue;
    const WaitSnapshot theirs = membership_.bulletin.state_of(pe).sighting;
    // Older news may be of an earlier team that had the same number and members.
    if (membership_.bulletin.is_elsewhere(pe) && theirs.when < wait.since + kLasting) continue;
    for (const Wait& other : theirs.waits()) {
      if (other.at_step_of(wait)) return other.digest != wait.digest && lasts(other, theirs);
    }
  }
  return false;
}

/// The members that have exited, less any that is known to have finished the step first.
std::vector<int> Deadlocks::exited_members(const Wait& wait) const {
  std::vector<int> gone;
  if (!membership_.bulletin.anyone_gone()) return gone;
  const Members members = job_.teams().members_or_none(wait.step.team);
  for (int member = 0; member < members.size; ++member) {
    const int pe = members.pe(member);
    if (membership_.bulletin.presence(pe) != PeLiveness::exited) continue;
    const std::optional<StepCounts> steps =
        membership_.bulletin.final_steps(pe, job_.teams().number_on(wait.step.team, member));
    if (wait.on_gpu || (steps && wait.step.is_beyond(*steps))) gone.push_back(pe);
  }
  std::ranges::sort(gone);
  return gone;
}

bool Deadlocks::gpu_went_idle([[maybe_unused]] const Wait& wait) {
#if ONESIDE_WITH_CUDA
  if (gpu_idle_.valid() && gpu_idle_.wait_for(0s) != std::future_status::ready) return false;
  if (gpu_idle_.valid() && gpu_asked_ > wait.since) return true;
  gpu_asked_ = Clock::now();
  gpu_idle_ = start_errand([gpu = membership_.gpu.load()] { gpu->drain(); });
#endif
  return false;
}

/// Whether this PE waits for the team on the CPU while a member waits for it on the GPU, in a
/// collective that this PE has neither done nor queued.
bool Deadlocks::passed_by_on_gpu(const Wait& wait, const WaitSnapshot& sighting) {
  if (wait.on_gpu || membership_.gpu == nullptr) return false;
  if (std::ranges::any_of(sighting.waits(), &Wait::on_gpu)) return false;
  for (int pe = 0; pe < job_.n_pes(); ++pe) {
    const WaitSnapshot theirs = membership_.bulletin.state_of(pe).sighting;
    if (sighting.when - theirs.when > kLasting) continue;
    if (std::ranges::any_of(theirs.waits(), [&](const Wait& w) { return w.at_step_of(wait); })) {
      continue;
    }
    for (const Wait& other : theirs.waits()) {
      if (other.on_gpu && other.step.same_team(wait.step) && lasts(other, theirs)) {
        return gpu_went_idle(wait) && passed_by_.confirmed(other, sighting.when);
      }
    }
  }
  return false;
}

std::optional<std::string> Deadlocks::find(const WaitSnapshot& sighting) {
  bool suspected = false;
  for (const Wait& wait : sighting.waits()) {
    if (!job_.teams().exists(wait.step.team) || !lasts(wait, sighting)) continue;
    // Across nodes the delay lets every member's wait arrive, so that the line names them all.
    const bool differs = differs_from_next(wait) &&
                         (!membership_.courier || sighting.when - wait.since >=
                                                      kLasting + 3 * membership_.courier->period());
    if (differs || passed_by_on_gpu(wait, sighting)) {
      return mismatch_line(membership_.bulletin.all_states(), wait);
    }
    const std::vector<int> gone = exited_members(wait);
    if (gone.empty()) continue;
    if (wait.on_gpu &&
        (std::exchange(suspected, true) || !deserted_.confirmed(wait, sighting.when))) {
      continue;
    }
    return fmt::format("{} exited without finalizing, but PE {} waits for {} in {}", name_pes(gone),
                       job_.my_pe(), gone.size() == 1 ? "it" : "them", name_collective(wait));
  }
  return std::nullopt;
}

}  // namespace oneside
