#include "diagnostics/watchdog.hpp"

#include <cstdlib>

#include "diagnostics/abort.hpp"
#include "diagnostics/deadlock_detector.hpp"
#include "diagnostics/format.hpp"
#include "diagnostics/job_view.hpp"
#include "diagnostics/report.hpp"
#include "diagnostics/threads.hpp"
#include "diagnostics/wait_sampler.hpp"
#include "oneside/primitives/backoff.hpp"
#include "platform/log.hpp"

namespace oneside {
namespace {

using namespace std::chrono_literals;

constexpr auto kInterval = 100ms;
/// For `oneside run` to end the job by itself after a PE has vanished, and for signal handlers.
constexpr auto kLauncherTime = 500ms;
/// For an update to reach every node.
constexpr auto kPropagationTime = 1s;

/// The process that started this one, if that is a launcher and cannot be asked; otherwise 0.
pid_t foreign_launcher() {
  for (const char* const variable : {"PMIX_RANK", "PMI_RANK", "TORCHELASTIC_RUN_ID"}) {
    if (std::getenv(variable) != nullptr) return ::getppid();
  }
  return 0;
}

/// What the watchdog's thread does, and remembers.
class WatchdogLoop {
 public:
  WatchdogLoop(const JobView& job, Membership& membership, pid_t parent)
      : job_(job),
        membership_(membership),
        status_table_(membership.status_table),
        relay_(membership.relay ? &*membership.relay : nullptr),
        parent_(membership.launcher ? 0 : parent),
        sampler_(job),
        deadlocks_(job, membership) {}

  void run_until(const Descriptor& stop) {
    const auto interval = std::max<Seconds>(kInterval, 1ns * Waiter::least_idle_nanoseconds());
    while (true) {
      pollfd events[] = {{stop.get(), POLLIN, 0},
                         {membership_.launcher ? membership_.launcher->socket() : -1, POLLRDHUP, 0},
                         {membership_.abort_event.get(), POLLIN, 0}};
      Deadline::after(interval).wait(events);
      if (relay_ != nullptr) relay_->poll();
      if (const std::optional<AbortReason> end = status_table_.abort_reason())
        abort_job({}, end->status);
      if (events[0].revents != 0) return;
      if (events[1].revents != 0) exit_on_launcher_request();
      tick();
    }
  }

 private:
  void tick() {
    const WaitTable* const gpu = gpu_wait_table();
    if (gpu != nullptr) check_for_fault(*gpu);
    const WaitSnapshot snapshot = sampler_.sample(gpu);
    status_table_.post(snapshot);
    const auto oldest = std::ranges::min_element(snapshot.waits(), {}, &Wait::since);
    const Clock::duration waited =
        snapshot.waits().empty() ? Clock::duration{} : snapshot.when - oldest->since;

    // A PE that is on its way out keeps its own status, unless an exit handler is stuck.
    const std::optional<int> exiting = status_table_.own_exit_status();
    if (exiting && waited == Clock::duration{}) return;
    if (const int status = exiting.value_or(0); status != 0 && waited >= kLauncherTime) {
      abort_job(fmt::format("PE {} exited with status {}", job_.my_pe(), status), status);
    }
    check_for_losses(waited);
    if (const std::optional<std::string> message = deadlocks_.find(snapshot)) abort_job(*message);
    check_timeouts(waited, snapshot.when);
  }

  const WaitTable* gpu_wait_table() const {
    if (const GpuView* const gpu = membership_.gpu) return &gpu->wait_table();
    return nullptr;
  }

  void check_for_fault(const WaitTable& wait_table) const {
    if (load(wait_table.fault.kind) == FaultKind::none) return;
    const Fault fault = wait_table.fault;
    abort_job(format_fault(job_, fault),
              fault.kind == FaultKind::global_exit ? static_cast<int>(fault.value) : 1);
  }

  /// Each PE looks as far as the next of its node that is still there, so between them they see
  /// all. Of another node's PEs they get updates, unless they all go at once and its connection
  /// closes.
  void check_for_losses(Clock::duration waited) {
    if (parent_ != 0 && ::getppid() != parent_) {
      abort_job(fmt::format("the launcher of PE {} has gone, so the job was ended", job_.my_pe()));
    }
    if (const auto message = relay_ != nullptr ? relay_->lost_contact() : std::nullopt)
      abort_job(*message);
    for (int places = 1; places < job_.n_pes(); ++places) {
      const int pe = (job_.my_pe() + places) % job_.n_pes();
      const PeLiveness liveness = status_table_.probe(pe);
      const bool elsewhere = status_table_.is_elsewhere(pe);
      if (liveness == PeLiveness::present && !elsewhere) break;
      if (liveness == PeLiveness::vanished && (elsewhere || !membership_.launcher))
        abort_on_lost_pe(membership_, pe);
      if (liveness == PeLiveness::exited && status_table_.state_of(pe).exit_status != 0) {
        abort_on_lost_pe(membership_, pe);
      }
    }
    // The launcher saw a status of 0. That is legal for _exit(0), but a script may hide a crash.
    if (!status_table_.anyone_gone()) return;
    for (int pe = 0; pe < job_.n_pes(); ++pe) {
      if (status_table_.liveness(pe) != PeLiveness::vanished) continue;
      first_loss_ = std::min(first_loss_, Clock::now());
      if (std::min(waited, Clock::now() - first_loss_) >= kLauncherTime) {
        abort_on_lost_pe(membership_, pe);
      }
    }
  }

  void check_timeouts(Clock::duration waited, Clock::time_point now) {
    const Settings& settings = job_.settings();
    const auto is_past = [&](Seconds limit) { return limit.count() > 0 && waited >= limit; };
    const auto report = [&](std::string_view consequence) {
      return fmt::format("a wait has lasted {}{}:{}", format_age(waited), consequence,
                         hang_report(status_table_.all_states()));
    };
    if (is_past(settings.timeout)) {
      if (!status_table_.claim_last_word()) return;
      abort_job(report(", past the timeout, so the job was ended"));
    }
    if (!is_past(settings.hang_report) || defers_report(waited, now)) return;
    if (!status_table_.claim_report(now - waited)) return;
    if (relay_ != nullptr) relay_->announce_report();
    say(report(""));
  }

  /// Of the nodes whose reports fall due together, the first makes it and the others hear so.
  bool defers_report(Clock::duration waited, Clock::time_point now) const {
    const Seconds limit = job_.settings().hang_report;
    if (relay_ == nullptr || waited >= limit + 2 * kPropagationTime) return false;
    for (int pe = 0; status_table_.is_elsewhere(pe); ++pe) {
      const WaitSnapshot theirs = status_table_.state_of(pe).snapshot;
      const auto is_due = [&](const Wait& wait) {
        return now - wait.since >= limit - kPropagationTime;
      };
      if (std::ranges::any_of(theirs.waits(), is_due)) return true;
    }
    return false;
  }

  const JobView& job_;
  const Membership& membership_;
  StatusTable& status_table_;
  StatusRelay* relay_;
  pid_t parent_;
  WaitSampler sampler_;
  DeadlockDetector deadlocks_;
  Clock::time_point first_loss_ = Clock::time_point::max();
};

}  // namespace

Watchdog::Watchdog(JobView& job)
    : membership_(std::make_shared<Membership>(job)), stop_(create_event()) {
  register_for_abort(membership_);
  const auto arrived = std::make_shared<std::promise<void>>();
  std::future<void> arrival = arrived->get_future();
  thread_ = start_own_thread([this, &job, arrived, parent = foreign_launcher()] {
    membership_->status_table.arrive();
    arrived->set_value();
    try {
      std::make_unique<WatchdogLoop>(job, *membership_, parent)->run_until(stop_);
    } catch (const std::exception& error) {
      abort_on_error(&job, "watching the job", error);
    }
    membership_->status_table.depart(final_state_);
  });
  // Until then this PE's death would go unseen, but for the exchanges that follow.
  arrival.wait();
}

Watchdog::~Watchdog() {
  if (!thread_.joinable()) return;
  membership_->post_final_steps();
  stop(PeLiveness::exited);
  membership_->job = nullptr;
  membership_->gpu = nullptr;
  membership_->abandoned = true;
}

void Watchdog::watch(GpuView& gpu) {
  membership_->gpu = &gpu;
  guard_gpu_at_exit();
}

void Watchdog::stand_down() {
  stop(PeLiveness::finished);
  if (membership_->relay) membership_->relay->flush(Deadline::after(kExitFlushTimeout));
  deregister_for_abort(*membership_);
}

void Watchdog::stop(PeLiveness final_state) {
  final_state_ = final_state;
  raise_event(stop_);
  thread_.join();
}

}  // namespace oneside
