#include "diagnostics/exit.hpp"

#include "diagnostics/abort.hpp"
#include "diagnostics/job_view.hpp"

namespace oneside {
namespace {

using namespace std::chrono_literals;

constexpr const char* kCall = "exit";
/// A kernel that has only to notice that a collective is over does so sooner.
constexpr auto kStuckTime = 250ms;

void complete_operations(JobView& job) {
  try {
    job.prepare_to_exit(kCall);
  } catch (const std::exception& error) {
    abort_on_error(&job, kCall, error);
  }
}

/// Whether `is_busy(pe)` holds for a peer that is still in the job.
template <class Predicate>
bool any_peer(Membership& job, Predicate is_busy) {
  if (job.relay) monitor_other_nodes(job);
  for (int pe = 0; pe < job.status_table.n_pes(); ++pe) {
    if (pe == job.status_table.my_pe()) continue;
    // One on another node is `starting` until its first news has come.
    const PeLiveness liveness = job.status_table.probe(pe);
    if ((liveness == PeLiveness::present || liveness == PeLiveness::starting) && is_busy(pe))
      return true;
  }
  return false;
}

/// Whether `pe`, with this snapshot, waits for this PE in `wait`.
bool holds_up(const JobView& job, int pe, const WaitSnapshot& snapshot, const Wait& wait) {
  if (wait.step.team < 0) return false;
  const bool is_stuck = snapshot.when - wait.since >= kStuckTime;
  for (int team = 0; team < job.team_capacity(); ++team) {
    const int member = job.members_or_none(team).rank_of(pe);
    if (member >= 0 && job.number_on(team, member) == wait.step.team)
      return wait.on_gpu ? is_stuck : wait.step.is_beyond(job.steps_taken(team));
  }
  // This PE may have destroyed the team.
  return wait.on_gpu && is_stuck &&
         std::ranges::binary_search(wait.step.members.list().value_or(std::vector<int>()),
                                    job.my_pe());
}

/// Whether a peer waits for this PE in a collective.
bool is_awaited(const std::shared_ptr<Membership>& member) {
  const JobView* const job = member->job;
  return job != nullptr && any_peer(*member, [&](int pe) {
           const WaitSnapshot theirs = member->status_table.state_of(pe).snapshot;
           return std::ranges::any_of(
               theirs.waits(), [&](const Wait& wait) { return holds_up(*job, pe, theirs, wait); });
         });
}

/// Calls `is_needed` until it is false. This is no wait for a report to show: the peers may well
/// have hours of work left.
template <class Predicate>
void stay_while(Predicate is_needed) {
  for (Seconds nap = 1ms; is_needed(); nap = std::min<Seconds>(2 * nap, 20ms))
    Deadline::after(nap).sleep();
}

/// Null unless the job is still there, and has a heap in such memory.
JobView* job_with(Memory memory, const Membership& membership) {
  JobView* const job = membership.job;
  return job != nullptr && job->has_heap_in(memory) ? job : nullptr;
}

}  // namespace

void complete_gpu_jobs(Memberships jobs) {
  for (const auto& member : jobs) {
    JobView* const job = job_with(Memory::gpu, *member);
    if (job == nullptr) continue;
    complete_operations(*job);
    if (!job->serves_peers()) continue;
    member->status_table.note_exit(0);
    stay_while([&] {
      return any_peer(*member, [&](int pe) { return !member->status_table.has_called_exit(pe); }) &&
             std::ranges::none_of(jobs, is_awaited);
    });
  }
}

void complete_host_jobs(Memberships jobs) {
  for (const auto& member : jobs) {
    if (JobView* const job = job_with(Memory::host, *member)) complete_operations(*job);
  }
  // In every job, since a peer may be waiting for this PE in any.
  for (const auto& member : jobs) member->status_table.mark_gone(member->status_table.my_pe());
  for (const auto& member : jobs) {
    const JobView* const job = job_with(Memory::host, *member);
    if (job == nullptr || !job->serves_peers()) continue;
    stay_while([&] { return any_peer(*member, [](int /*pe*/) { return true; }); });
  }
}

}  // namespace oneside
