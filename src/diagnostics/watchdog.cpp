#include "diagnostics/watchdog.hpp"

#include <cstdlib>

#include "diagnostics/abort.hpp"
#include "diagnostics/deadlocks.hpp"
#include "diagnostics/format.hpp"
#include "diagnostics/report.hpp"
#include "diagnostics/threads.hpp"
#include "diagnostics/wait_sampler.hpp"
#include "platform/log.hpp"
#include "runtime/job.hpp"

#if ONESIDE_WITH_CUDA
#include "runtime/gpu/gpu_engine.hpp"
#endif

namespace oneside {
namespace {

using namespace std::chrono_literals;

constexpr auto kInterval = 100ms;
/// For `oneside run` to end the job by itself after a PE has vanished, and for signal handlers.
constexpr auto kLauncherTime = 500ms;
/// For news to reach every node.
constexpr auto kNewsTime = 1s;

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
  WatchdogLoop(const Job& job, Membership& membership, pid_t parent)
      : job_(job),
        membership_(membership),
        bulletin_(membership.bulletin),
        courier_(membership.courier ? &*membership.courier : nullptr),
        parent_(membership.launcher ? 0 : parent),
        lookout_(job),
        deadlocks_(job, membership) {}

  void run_until(const Descriptor& stop) {
    while (true) {
      pollfd events[] = {{stop.get(), POLLIN, 0},
                         {membership_.launcher ? membership_.launcher->socket() : -1, POLLRDHUP, 0},
                         {membership_.bell.get(), POLLIN, 0}};
      Deadline::after(kInterval).wait(events);
      if (courier_ != nullptr) courier_->pump();
      if (const std::optional<AbortReason> end = bulletin_.conclusion()) end_job({}, end->status);
      if (events[0].revents != 0) return;
      if (events[1].revents != 0) obey_launcher();
      look_round();
    }
  }

 private:
  void look_round() {
    const WaitTable* const gpu = gpu_wait_table();
    if (gpu != nullptr) check_for_fault(*gpu);
    const WaitSnapshot sighting = lookout_.look(gpu);
    bulletin_.post(sighting);
    const auto oldest = std::ranges::min_element(sighting.waits(), {}, &Wait::since);
    const Clock::duration waited =
        sighting.waits().empty() ? Clock::duration{} : sighting.when - oldest->since;

    // A PE that is on its way out keeps its own status, unless an exit handler is stuck.
    const std::optional<int> exiting = bulletin_.own_exit_status();
    if (exiting && waited == Clock::duration{}) return;
    if (const int status = exiting.value_or(0); status != 0 && waited >= kLauncherTime) {
      end_job(fmt::format("PE {} exited with status {}", job_.my_pe(), status), status);
    }
    check_for_losses(waited);
    if (const std::optional<std::string> line = deadlocks_.find(sighting)) end_job(*line);
    check_patience(waited, sighting.when);
  }

  const WaitTable* gpu_wait_table() const {
#if ONESIDE_WITH_CUDA
    if (const GpuEngine* const gpu = membership_.gpu) return &gpu->wait_table();
#endif
    return nullptr;
  }

  void check_for_fault(const WaitTable& wait_table) const {
    if (load(wait_table.fault.kind) == FaultKind::none) return;
    const Fault fault = wait_table.fault;
    end_job(fault_line(job_, fault),
            fault.kind == FaultKind::global_exit ? static_cast<int>(fault.value) : 1);
  }

  /// Each PE looks as far as the next of its node that is still there, so between them they see
  /// all. Of another node's PEs they hear, unless they all go at once and its line closes.
  void check_for_losses(Clock::duration waited) {
    if (parent_ != 0 && ::getppid() != parent_) {
      end_job(fmt::format("the launcher of PE {} has gone, so the job was ended", job_.my_pe()));
    }
    if (const auto line = courier_ != nullptr ? courier_->lost_contact() : std::nullopt)
      end_job(*line);
    for (int places = 1; places < job_.n_pes(); ++places) {
      const int pe = (job_.my_pe() + places) % job_.n_pes();
      const PeLiveness presence = bulletin_.probe(pe);
      const bool elsewhere = bulletin_.is_elsewhere(pe);
      if (presence == PeLiveness::present && !elsewhere) break;
      if (presence == PeLiveness::vanished && (elsewhere || !membership_.launcher))
        end_for_loss(membership_, pe);
      if (presence == PeLiveness::exited && bulletin_.state_of(pe).exit_status != 0) {
        end_for_loss(membership_, pe);
      }
    }
    // The launcher saw a status of 0. That is legal for _exit(0), but a script may hide a crash.
    if (!bulletin_.anyone_gone()) return;
    for (int pe = 0; pe < job_.n_pes(); ++pe) {
      if (bulletin_.presence(pe) != PeLiveness::vanished) continue;
      first_vanishing_ = std::min(first_vanishing_, Clock::now());
      if (std::min(waited, Clock::now() - first_vanishing_) >= kLauncherTime) {
        end_for_loss(membership_, pe);
      }
    }
  }

  void check_patience(Clock::duration waited, Clock::time_point now) {
    const Settings& settings = job_.settings();
    const auto is_past = [&](Seconds limit) { return limit.count() > 0 && waited >= limit; };
    const auto report = [&](std::string_view consequence) {
      return fmt::format("a wait has lasted {}{}:{}", format_age(waited), consequence,
                         hang_report(bulletin_.all_states()));
    };
    if (is_past(settings.timeout)) end_job(report(", past the timeout, so the job was ended"));
    if (!is_past(settings.hang_report) || defers_report(waited, now)) return;
    if (!bulletin_.claim_report(now - waited)) return;
    if (courier_ != nullptr) courier_->announce_report();
    say(report(""));
  }

  /// Of the nodes whose reports fall due together, the first makes it and the others hear so.
  bool defers_report(Clock::duration waited, Clock::time_point now) const {
    const Seconds limit = job_.settings().hang_report;
    if (courier_ == nullptr || waited >= limit + 2 * kNewsTime) return false;
    for (int pe = 0; bulletin_.is_elsewhere(pe); ++pe) {
      const WaitSnapshot theirs = bulletin_.state_of(pe).sighting;
      const auto is_due = [&](const Wait& wait) { return now - wait.since >= limit - kNewsTime; };
      if (std::ranges::any_of(theirs.waits(), is_due)) return true;
    }
    return false;
  }

  const Job& job_;
  const Membership& membership_;
  StatusTable& bulletin_;
  StatusRelay* courier_;
  pid_t parent_;
  WaitSampler lookout_;
  Deadlocks deadlocks_;
  Clock::time_point first_vanishing_ = Clock::time_point::max();
};

}  // namespace

Watchdog::Watchdog(Job& job)
    : membership_(std::make_shared<Membership>(job)), stop_(create_event()) {
  add_to_ending(membership_);
  const auto arrived = std::make_shared<std::promise<void>>();
  std::future<void> arrival = arrived->get_future();
  thread_ = start_own_thread([this, &job, arrived, parent = foreign_launcher()] {
    membership_->bulletin.arrive();
    arrived->set_value();
    try {
      std::make_unique<WatchdogLoop>(job, *membership_, parent)->run_until(stop_);
    } catch (const std::exception& error) {
      end_for_error(&job, "watching the job", error);
    }
    membership_->bulletin.depart(farewell_);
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

void Watchdog::watch(GpuEngine& gpu) {
  membership_->gpu = &gpu;
  guard_gpu_at_exit();
}

void Watchdog::stand_down() {
  stop(PeLiveness::finished);
  if (membership_->courier) membership_->courier->flush(Deadline::after(kFarewellTime));
  remove_from_ending(*membership_);
}

void Watchdog::stop(PeLiveness farewell) {
  farewell_ = farewell;
  raise_event(stop_);
  thread_.join();
}

}  // namespace oneside
