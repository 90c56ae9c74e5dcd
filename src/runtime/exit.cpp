#include "runtime/exit.hpp"

#include "diagnostics/abort.hpp"
#include "runtime/job.hpp"

namespace oneside {
namespace {

using namespace std::chrono_literals;

constexpr const char* kCall = "exit";
/// A kernel that has only to notice that a collective is over does so sooner.
constexpr auto kStuckTime = 250ms;

void complete_operations(Job& job) {
  try {
    job.complete_operations(kCall);
    job.expect_departures();
  } catch (const std::exception& error) {
    end_for_error(&job, kCall, error);
  }
}

/// Whether `is_busy(pe)` holds for a peer that is still in the job.
template <class Predicate>
bool any_peer(Membership& job, Predicate is_busy) {
  if (job.courier) keep_watch_for_other_nodes(job);
  for (int pe = 0; pe < job.bulletin.n_pes(); ++pe) {
    if (pe == job.bulletin.my_pe()) continue;
    // One on another node is `starting` until its first news has come.
    const PeLiveness presence = job.bulletin.probe(pe);
    if ((presence == PeLiveness::present || presence == PeLiveness::starting) && is_busy(pe))
      return true;
  }
  return false;
}

/// Whether this PE has yet to take `step`, which `pe` is at on its CPU.
bool has_yet_to_take(const Teams& teams, int pe, const TeamStep& step) {
  for (int team = 0; team < teams.capacity(); ++team) {
    const Members members = teams.members_or_none(team);
    for (int member = 0; member < members.size; ++member) {
      if (members.pe(member) == pe && teams.number_on(team, member) == step.team)
        return step.is_beyond({teams.steps_taken(team), teams.gpu_steps_taken(team)});
    }
  }
  return false;
}

/// Whether a peer waits for this PE in a collective.
bool is_awaited(const std::shared_ptr<Membership>& member) {
  const Job* const job = member->job;
  return job != nullptr && any_peer(*member, [&](int pe) {
           const WaitSnapshot theirs = member->bulletin.state_of(pe).sighting;
           return std::ranges::any_of(theirs.waits(), [&](const Wait& wait) {
             if (!wait.step.members[job->my_pe()]) return false;
             return wait.on_gpu ? theirs.when - wait.since >= kStuckTime
                                : has_yet_to_take(job->teams(), pe, wait.step);
           });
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
Job* job_with(Memory memory, const Membership& membership) {
  Job* const job = membership.job;
  return job != nullptr && job->bound() && job->memory() == memory ? job : nullptr;
}

}  // namespace

void settle_gpu_jobs(Memberships jobs) {
  for (const auto& member : jobs) {
    Job* const job = job_with(Memory::gpu, *member);
    if (job == nullptr) continue;
    complete_operations(*job);
    if (job->network() == nullptr) continue;
    member->bulletin.note_exit(0);
    stay_while([&] {
      return any_peer(*member, [&](int pe) { return !member->bulletin.has_called_exit(pe); }) &&
             std::ranges::none_of(jobs, is_awaited);
    });
  }
}

void settle_host_jobs(Memberships jobs) {
  for (const auto& member : jobs) {
    if (Job* const job = job_with(Memory::host, *member)) complete_operations(*job);
  }
  // In every job, since a peer may be waiting for this PE in any.
  for (const auto& member : jobs) member->bulletin.mark_gone(member->bulletin.my_pe());
  for (const auto& member : jobs) {
    const Job* const job = job_with(Memory::host, *member);
    if (job == nullptr || job->network() == nullptr) continue;
    stay_while([&] { return any_peer(*member, [](int /*pe*/) { return true; }); });
  }
}

}  // namespace oneside
