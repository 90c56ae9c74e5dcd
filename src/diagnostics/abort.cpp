#include "diagnostics/abort.hpp"

#include <cstdio>
#include <cstdlib>
#include <iostream>
#include <mutex>

#include "bootstrap/pe_list.hpp"
#include "bootstrap/pmix_client.hpp"
#include "diagnostics/exit.hpp"
#include "diagnostics/job_view.hpp"
#include "diagnostics/membership.hpp"
#include "diagnostics/report.hpp"
#include "diagnostics/threads.hpp"
#include "platform/log.hpp"

namespace oneside {
namespace {

using namespace std::chrono_literals;

// The steps of an abort, which together fit in the second that `oneside run` allows.
constexpr auto kFlushTime = 300ms;
constexpr auto kHaltTime = 200ms;
constexpr auto kDrainTime = 400ms;

/// How long a PE keeps quiet about what another can probably explain better.
constexpr auto kReportDelay = 300ms;
constexpr auto kReportDelayAcrossNodes = 1s;

struct Process {
  const pid_t pid = ::getpid();
  /// The thread that ends the process never gives it back.
  std::mutex mutex;
  std::vector<std::shared_ptr<Membership>> jobs;  ///< Oldest first.
};

/// Never destroyed, and a forked child is in no job.
Process& process() {
  static std::atomic<Process*> current = new Process;
  if (current.load()->pid != ::getpid()) current = new Process;
  return *current;
}

/// Another thread may hold a stream's lock for ever, as one does that reads from a terminal.
void flush_streams() {
  start_background_task([] {
    std::fflush(stdout);
    std::fflush(nullptr);
  }).wait_for(kFlushTime);
}

void await_halt_of_others(StatusTable& status_table) {
  const Deadline deadline = Deadline::after(kHaltTime);
  for (int pe = 0; pe < status_table.n_pes(); ++pe) {
    while (!status_table.is_elsewhere(pe) && status_table.probe(pe) == PeLiveness::present &&
           !deadline.passed()) {
      Deadline::after(1ms).sleep();
    }
  }
}

/// A client that exits in the middle of a kernel can wedge an MPS server, so kernels are told to
/// leave. What they leave behind is garbage, so first no program on any PE may be left to read it.
void leave_gpu(GpuView& gpu, StatusTable& status_table) {
  // Started now, since a frozen thread may hold a lock that starting a thread needs.
  static std::promise<void> halted;
  const std::future<void> drained = start_background_task([&gpu, go = halted.get_future().share()] {
    go.wait();
    gpu.drain();
  });
  freeze_program();
  status_table.mark_halted();
  await_halt_of_others(status_table);
  store(gpu.wait_table().leave, uint32_t{1});
  halted.set_value();
  drained.wait_for(kDrainTime);
}

/// With the process's mutex held.
[[noreturn]] void leave(AbortReason reason) {
  int status = reason.status;
  for (const auto& job : process().jobs) {
    if (job->gpu == nullptr) job->status_table.mark_halted();
    if (const int own = job->status_table.own_exit_status().value_or(0); own != 0) status = own;
    if (!job->launcher) continue;
    reason.explained ? job->launcher->announce_exit(reason.status)
                     : job->launcher->announce_follower();
  }
  // Otherwise mpirun takes even a status of 0 for a failure.
  if (status == 0) start_background_task(leave_pmix_server).wait_for(kFlushTime);
  for (const auto& job : process().jobs) {
    if (job->gpu != nullptr) leave_gpu(*job->gpu, job->status_table);
  }
  std::_Exit(status);
}

/// With no status table there is no telling who else has the same to say. Under `oneside run` PE 0
/// speaks first, and the others only if the job has not been ended by then.
[[noreturn]] void abort_outside_job(std::string_view cause, int status, bool secondary) {
  std::optional<LauncherLink> launcher;
  bool said_by_another = false;
  try {
    const Settings settings = Settings::from_environment();
    launcher = LauncherLink::connect(settings);
    const int turn = (secondary ? 2 : 0) + (settings.pe > 0 ? 1 : 0);
    said_by_another = launcher && turn > 0 &&
                      Deadline::after(turn * kReportDelay).wait(launcher->socket(), POLLRDHUP);
  } catch (const Error&) {
    launcher.reset();  // A bad environment variable may be the very cause.
  }
  flush_streams();
  if (!said_by_another) say(cause);
  if (launcher) said_by_another ? launcher->announce_follower() : launcher->announce_exit(status);
  std::_Exit(status);
}

/// A forked child's end is its own affair.
void exit_if_forked(const JobView* job, std::string_view cause, int status) {
  if (job == nullptr || !job->inherited()) return;
  say(cause);
  std::_Exit(status);
}

std::shared_ptr<Membership> newest_job() {
  const std::lock_guard lock(process().mutex);
  return process().jobs.empty() ? nullptr : process().jobs.back();
}

/// An exchange between the PEs broke off. The PE that it names may only have relayed the failure.
void abort_on_first_cause(Membership& job) {
  const Deadline deadline =
      Deadline::after(job.relay ? Seconds(kReportDelayAcrossNodes) : Seconds(kReportDelay));
  // The watchdog may have gone with its job.
  while (!deadline.passed()) {
    if (job.relay) job.relay->poll();
    if (job.status_table.abort_reason()) abort_job({});
    Deadline::after(10ms).wait(job.abort_event.get(), POLLIN);
  }
  if (const auto message = job.relay ? job.relay->lost_contact() : std::nullopt)
    abort_job(*message);
  for (int pe = 0; pe < job.status_table.n_pes(); ++pe) {
    if (pe == job.status_table.my_pe()) continue;
    const PeLiveness liveness = job.status_table.probe(pe);
    if (liveness == PeLiveness::exited || liveness == PeLiveness::vanished)
      abort_on_lost_pe(job, pe);
  }
}

void note_exit(int status, void* /*unused*/) {
  const std::lock_guard lock(process().mutex);
  for (const auto& job : process().jobs) {
    job->post_final_steps();
    job->status_table.note_exit(status);
  }
}

bool is_last_on_node(StatusTable& status_table) {
  for (int pe = 0; pe < status_table.n_pes(); ++pe) {
    if (!status_table.is_elsewhere(pe) && status_table.probe(pe) == PeLiveness::present)
      return false;
  }
  return true;
}

void stay_as_bridge(Membership& job) {
  for (bool needed = job.relay->is_a_bridge(); needed;) {
    Deadline::after(10ms).sleep();
    needed = job.relay->is_a_bridge();  // Asked first, so a close is not missed below.
    monitor_other_nodes(job);
  }
  job.relay->flush(Deadline::after(kExitFlushTimeout));
}

std::vector<std::shared_ptr<Membership>> current_jobs() {
  const std::lock_guard lock(process().mutex);
  return process().jobs;
}

/// Runs after every exit handler, one of which might yet have finalized. Other nodes cannot see a
/// process go, so they are told; and those that this one joins are not left apart.
[[gnu::destructor]] void notify_peers_at_exit() {
  const std::vector<std::shared_ptr<Membership>> jobs = current_jobs();
  if (jobs.empty()) return;
  for (const auto& job : jobs) job->gpu = nullptr;
  if (jobs.front()->status_table.own_exit_status() == 0) {
    flush_streams();
    for (const auto& job : jobs) job->post_final_steps();
    complete_host_jobs(jobs);
  }
  for (const auto& job : jobs) {
    if (!job->relay || !job->status_table.own_exit_status()) continue;
    flush_streams();
    job->status_table.mark_gone(job->status_table.my_pe());
    job->relay->flush(Deadline::after(kExitFlushTimeout));
    if (job->status_table.own_exit_status() != 0 || !is_last_on_node(job->status_table)) continue;
    stay_as_bridge(*job);
  }
}

void leave_gpus_at_exit(int status, void* /*unused*/) {
  if (status == 0) {
    const std::vector<std::shared_ptr<Membership>> jobs = current_jobs();
    if (!jobs.empty()) flush_streams();
    return complete_gpu_jobs(jobs);
  }
  std::unique_lock lock(process().mutex);
  for (const auto& job : process().jobs) {
    GpuView* const gpu = job->gpu;
    if (gpu == nullptr) continue;
    if (start_background_task([=] { gpu->drain(); }).wait_for(kHaltTime) ==
        std::future_status::ready)
      return;
    const int pe = job->status_table.my_pe();
    lock.unlock();
    abort_job(fmt::format("PE {} exited with status {}", pe, status), status);
  }
}

}  // namespace

void abort_job(std::string_view cause, int status) {
  process().mutex.lock();
  const auto& jobs = process().jobs;
  if (jobs.empty()) abort_outside_job(cause, status, false);
  // PEs that share two jobs agree on the reason in the older.
  Membership& oldest = *jobs.front();
  const AbortReason mine{status, !cause.empty(), oldest.status_table.my_pe()};
  if (oldest.relay) oldest.relay->arbitrate(mine);
  oldest.status_table.set_abort_reason(mine);
  const AbortReason reason = oldest.status_table.abort_reason().value_or(mine);
  const bool first = reason.author == mine.author;
  for (const auto& job : jobs) job->status_table.set_abort_reason(reason);
  flush_streams();
  if (first && !cause.empty()) say(cause);
  for (const auto& job : jobs) raise_event(job->abort_event);
  for (const auto& job : jobs) {
    if (job->relay) job->relay->flush(Deadline::after(kFlushTime));
  }
  leave(reason);
}

void abort_on_error(const JobView* job, const char* call, const std::exception& error) {
  const std::string cause = fmt::format(
      "{}{}: {}", job != nullptr ? fmt::format("PE {}: ", job->my_pe()) : "", call, error.what());
  exit_if_forked(job, cause, 1);
  const auto* const ours = dynamic_cast<const Error*>(&error);
  if (ours != nullptr && ours->code() == Errc::peer_lost) {
    const std::shared_ptr<Membership> newest = newest_job();
    if (newest == nullptr) abort_outside_job(cause, 1, true);
    abort_on_first_cause(*newest);
  }
  abort_job(cause);
}

void global_exit(const JobView* job, const char* call, int status) {
  const std::string cause =
      fmt::format("{} called {}({})",
                  job != nullptr ? fmt::format("PE {}", job->my_pe()) : "a process", call, status);
  std::cout.flush();
  exit_if_forked(job, cause, status);
  abort_job(cause, status);
}

void abort_on_lost_pe(const Membership& membership, int pe) {
  const PeState state = membership.status_table.state_of(pe);
  const int status = state.exit_status != 0 ? state.exit_status : 1;
  if (state.liveness == PeLiveness::exited && state.exit_status == 0) {
    abort_job(fmt::format("PE {} exited with status 0 while the others still needed it", pe));
  }
  if (membership.launcher && !membership.relay) abort_job({}, status);
  if (state.liveness == PeLiveness::exited) {
    abort_job(fmt::format("PE {} exited with status {}", pe, status), status);
  }
  // When a node's control connection closes there is no telling which of its PEs went first.
  std::vector<int> lost;
  for (int other = 0; state.is_elsewhere() && other < membership.status_table.n_pes(); ++other) {
    if (membership.status_table.liveness(other) != PeLiveness::vanished) continue;
    if (membership.status_table.state_of(other).host == state.host) lost.push_back(other);
  }
  abort_job(lost.size() > 1
                ? fmt::format("{} on {} crashed or were killed", name_pes(lost), state.host.view())
                : fmt::format("PE {} ({}) crashed or was killed", pe, name_process(state)),
            status);
}

void monitor_other_nodes(Membership& job) {
  job.relay->poll();
  if (const auto message = job.relay->lost_contact()) abort_job(*message);
  for (int pe = 0; pe < job.status_table.n_pes(); ++pe) {
    if (job.status_table.liveness(pe) == PeLiveness::vanished) abort_on_lost_pe(job, pe);
  }
}

void exit_on_launcher_request() {
  process().mutex.lock();
  flush_streams();
  leave({1, false, 0});
}

void register_for_abort(std::shared_ptr<Membership> membership) {
  [[maybe_unused]] static const int once = ::on_exit(note_exit, nullptr);
  const std::lock_guard lock(process().mutex);
  std::erase_if(process().jobs, [](const auto& job) { return job->abandoned.load(); });
  process().jobs.push_back(std::move(membership));
}

void deregister_for_abort(const Membership& membership) {
  const std::lock_guard lock(process().mutex);
  std::erase_if(process().jobs, [&](const auto& job) { return job.get() == &membership; });
}

void guard_gpu_at_exit() {
  [[maybe_unused]] static const int once = ::on_exit(leave_gpus_at_exit, nullptr);
}

}  // namespace oneside
