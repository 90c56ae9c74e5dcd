#include "launch/keeper.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <map>

#include "launch/gpu_sharing.hpp"
#include "launch/mpirun.hpp"
#include "launch/output.hpp"
#include "launch/process_tree.hpp"
#include "launch/signals.hpp"
#include "launch/switchboard.hpp"
#include "platform/log.hpp"

namespace oneside {
namespace {

using namespace std::chrono_literals;

// The steps of an ending, which together fit in two seconds unless a driver is stuck.
constexpr Seconds kHandlerTime = 400ms;  ///< For the PEs' own handlers of a signal.
constexpr Seconds kGrace = 1s;           ///< To leave the GPU and exit.
constexpr Seconds kTerminateTime = 2s;   ///< For MPS to stop the kernels that did not leave.
constexpr Seconds kMpirunTime = 400ms;   ///< For mpirun to pass on the last output and clear up.
constexpr Seconds kQuitTime = 5s;        ///< For MPS to free the GPU.
constexpr Seconds kOutputTime = 200ms;   ///< For a slow reader, once the user has interrupted.

/// After a job that went well, for a tee or a gzip that a PE left writing.
constexpr Seconds kStragglerTime = 500ms;

std::vector<int> signals_to_read() {
  std::vector<int> signals{SIGCHLD, SIGTERM};
  signals.insert(signals.end(), kHarmlessSignals.begin(), kHarmlessSignals.end());
  return signals;
}

class Keeper {
 public:
  Keeper(const LaunchPlan& plan, JobFolder folder, Descriptor launcher)
      : plan_(plan),
        folder_(std::move(folder)),
        launcher_(std::move(launcher)),
        switchboard_(token_, plan.n_pes),
        inquest_(plan.n_pes) {}

  int run() {
    try {
      start();
      serve_until([&] { return inquest_.must_end() || (children_.empty() && mpirun_ == 0); }, {});
      inquest_.must_end() ? ask_pes_to_end() : wait_for_stragglers();
    } catch (const CannotRun& error) {
      inquest_.conclude({error.status(), error.what()});
    } catch (const std::exception& error) {
      inquest_.conclude({1, error.what()});
    }
    // Whatever ends from here on is the keeper's doing.
    const Verdict verdict = inquest_.verdict();
    clear_up();
    return flush_output(verdict);
  }

 private:
  void start() {
    const Settings settings = Settings::from_environment();
    sharing_ = plan_.use_gpus && !settings.cpu
                   ? share_gpus(plan_.n_pes, settings.mps, folder_, launcher_.get())
                   : GpuSharing{plan_.n_pes};
    set_variables({{"ONESIDE_JOB", token_.spelling()},
                   {"ONESIDE_PES", std::to_string(plan_.n_pes)},
                   {"ONESIDE_NODE_SIZE", std::to_string(sharing_.node_size)}});
    if (plan_.mpi && !readable(launcher_.get())) {
      mpirun_ = spawn_relayed(through_mpirun(plan_, folder_));
    }
    const Descriptor no_input(::open("/dev/null", O_RDONLY | O_CLOEXEC));
    for (int pe = 0; !plan_.mpi && pe < plan_.n_pes; ++pe) {
      if (readable(launcher_.get())) return hear_launcher();
      Spawn program{plan_.command, variables_of_pe(pe, sharing_.node_size)};
      if (pe > 0) program.in = no_input.get();
      program.confirm = pe == 0;
      children_[spawn_relayed(program)] = pe;
    }
    if (readable(launcher_.get())) hear_launcher();
    relay_.start();
  }

  pid_t spawn_relayed(Spawn what) {
    const OutputRelay::Inlets inlets = relay_.add_process();
    what.out = inlets.out.get();
    what.err = inlets.err ? inlets.err.get() : what.out;
    return spawn(what);
  }

  template <class Condition>
  void serve_until(Condition done, Deadline deadline) {
    while (!done() && !deadline.passed()) {
      std::vector<pollfd> events{{launcher_.get(), POLLIN, 0}, {signals_.descriptor(), POLLIN, 0}};
      switchboard_.watch(events);
      deadline.wait(events);
      if (events[0].revents != 0) hear_launcher();
      hear_signals();
      hear_children();
    }
  }

  void hear_launcher() {
    if (char signal = 0; ::read(launcher_.get(), &signal, 1) == 1) return interrupt(signal);
    launcher_ = {};
    interrupted_ = true;
    inquest_.conclude({128 + SIGKILL, "the launcher was killed, so the job was ended"});
    signal_pes(SIGCONT);
  }

  void hear_signals() {
    while (const int signal = signals_.take()) {
      if (signal == SIGTERM) {
        interrupt(signal);
      } else if (signal != SIGCHLD) {
        signal_pes(signal == SIGTSTP ? SIGSTOP : signal);
      }
    }
  }

  void hear_children() {
    // Reaped first and judged last, so that all that a PE said before it ended has been heard.
    std::vector<std::pair<pid_t, int>> reaped;
    int status = 0;
    for (pid_t pid = 0; (pid = ::waitpid(-1, &status, WNOHANG)) > 0;)
      reaped.emplace_back(pid, status);
    switchboard_.serve(inquest_);
    for (const auto& [pid, wait_status] : reaped) {
      if (const auto child = children_.extract(pid)) inquest_.ended(child.mapped(), wait_status);
      if (pid != mpirun_) continue;
      mpirun_ = 0;
      if (wait_status != 0 && !inquest_.must_end()) {
        inquest_.conclude(verdict_on("mpirun", wait_status));
      }
    }
    if (!inquest_.must_end()) switchboard_.tell_waiters(inquest_.departed());
  }

  /// Each running PE, by the process group that it leads.
  std::map<pid_t, int> running_pes() const {
    std::map<pid_t, int> pes = children_;
    const std::vector<int>& departed = inquest_.departed();
    for (const Introduction& rank : switchboard_.callers(Errand::supervisor)) {
      if (std::count(departed.begin(), departed.end(), rank.pe) == 0) pes[rank.pid] = rank.pe;
    }
    return pes;
  }

  void signal_pes(int signal) const {
    for (const auto& [group, pe] : running_pes()) ::kill(-group, signal);
  }

  /// Passes on the first signal that ends the job. Tools like timeout(1) send theirs twice.
  void interrupt(int signal) {
    if (std::exchange(interrupted_, true)) return;
    inquest_.conclude(
        {128 + signal, fmt::format("the job was ended by {}", describe_signal(signal))});
    handler_time_ = Deadline::after(kHandlerTime);
    std::map<pid_t, int> pes = running_pes();
    for (const Introduction& member : switchboard_.callers(Errand::member)) {
      // The signal would only kill it, and a client that dies in a kernel can wedge an MPS server.
      if (!sharing_.mps || catches(member.pid, signal)) continue;
      switchboard_.hang_up(Errand::member, member.pe);
      std::erase_if(pes, [&](const auto& entry) { return entry.second == member.pe; });
    }
    for (const auto& [group, pe] : pes) ::kill(-group, signal);
    signal_pes(SIGCONT);
  }

  void ask_pes_to_end() {
    // A script may have ended and left its program running.
    const auto all_gone = [&] {
      return running_pes().empty() && switchboard_.callers(Errand::member).empty();
    };
    serve_until(all_gone, handler_time_);
    serve_until(
        [&] {
          switchboard_.hang_up(Errand::member);
          return all_gone();
        },
        Deadline::after(kGrace));
    for (const auto& [pid, pe] : running_pes()) {
      if (const int status = status_if_dying(pid)) inquest_.ended(pe, status);
    }
  }

  std::vector<pid_t> mps_processes() const {
    return sharing_.mps ? sharing_.mps->processes() : std::vector<pid_t>{};
  }

  void wait_for_stragglers() {
    const Deadline deadline = Deadline::after(kStragglerTime);
    while (!descendants(mps_processes()).empty() && !deadline.passed()) {
      Deadline::after(10ms).sleep();
      while (::waitpid(-1, nullptr, WNOHANG) > 0) continue;
    }
  }

  void clear_up() {
    const std::vector<pid_t> daemons = mps_processes();
    try {
      if (sharing_.mps) {
        sharing_.mps->terminate_clients(descendants(daemons), Deadline::after(kTerminateTime));
      }
      signal_pes(SIGKILL);
      serve_until(
          [&] {
            signal_pes(SIGKILL);
            switchboard_.hang_up(Errand::supervisor);
            return mpirun_ == 0;
          },
          Deadline::after(kMpirunTime));
      if (sharing_.mps) {
        kill_descendants(daemons);
        sharing_.mps->quit(Deadline::after(kQuitTime));
      }
    } catch (const std::exception& error) {
      say(error.what());
    }
    for (const pid_t pid : kill_descendants()) say(fmt::format("process {} cannot be killed", pid));
    folder_.remove();
  }

  int flush_output(const Verdict& verdict) {
    // Like a shell, say nothing when the reader of a pipeline has had enough.
    relay_.finish(verdict.status == 128 + SIGPIPE && reader_left() ? "" : verdict.reason);
    pollfd events[] = {{relay_.finished(), POLLIN, 0}, {launcher_.get(), POLLIN, 0}};
    if (!interrupted_) Deadline().wait(events);
    if (!Deadline::after(kOutputTime).wait(relay_.finished(), POLLIN) || relay_.lost_output()) {
      return verdict.status != 0 ? verdict.status : 1;
    }
    return verdict.status;
  }

  static bool reader_left() { return Deadline::after({}).wait(STDOUT_FILENO, 0); }

  const LaunchPlan& plan_;
  JobFolder folder_;
  Descriptor launcher_;
  SignalQueue signals_{signals_to_read()};
  Token token_ = Token::random();
  Switchboard switchboard_;
  Inquest inquest_;
  OutputRelay relay_;
  GpuSharing sharing_;
  std::map<pid_t, int> children_;  ///< The running PEs that this process started.
  pid_t mpirun_ = 0;
  bool interrupted_ = false;
  Deadline handler_time_ = Deadline::after({});
};

}  // namespace

void keep_job(const LaunchPlan& plan, JobFolder folder, Descriptor launcher) {
  // In a session of their own, the PEs get each signal once, from here, and PE 0 can still read
  // the terminal. The name keeps `killall oneside` from killing the keeper too.
  ::setsid();
  ::prctl(PR_SET_NAME, "job-keeper");
  std::signal(SIGPIPE, SIG_IGN);
  adopt_orphans();
  try {
    // Two streams, a link and a waiter for each PE.
    const size_t files_needed = 4 * static_cast<size_t>(plan.n_pes) + 32;
    if (lift_file_limit() < files_needed) {
      fail(Errc::system, "{} PEs need {} open files; raise `ulimit -Hn`", plan.n_pes, files_needed);
    }
    Keeper keeper(plan, std::move(folder), std::move(launcher));
    // Not a return: the relay's thread may be stuck in a write.
    ::_exit(keeper.run());
  } catch (const std::exception& error) {
    say(error.what());
    ::_exit(1);
  }
}

}  // namespace oneside
