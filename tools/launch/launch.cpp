#include "launch/launch.hpp"

#include <sys/wait.h>

#include <cstdio>

#include "launch/exit_tracker.hpp"
#include "launch/process.hpp"
#include "launch/process_tree.hpp"
#include "launch/signals.hpp"
#include "launch/supervisor.hpp"
#include "platform/log.hpp"
#include "platform/settings.hpp"

namespace oneside {
namespace {

/// Puts the plan's settings in the environment, and throws if a PE could not start with them.
void apply_settings(const LaunchPlan& plan) {
  if (plan.n_pes < 1 || plan.n_pes > kMaxPes) {
    fail(Errc::invalid_argument, "a job cannot have {} PEs; start from 1 to {}", plan.n_pes,
         kMaxPes);
  }
  if (plan.command.empty()) fail(Errc::invalid_argument, "name the program to run");
  set_variables(plan.variables);
  if (plan.cpu) set_variables({{"ONESIDE_CPU", "1"}});
  if (plan.network) set_variables({{"ONESIDE_NETWORK", "1"}});
  if (plan.check) set_variables({{"ONESIDE_CHECK", "1"}});
  if (plan.timeout) set_variables({{"ONESIDE_TIMEOUT", fmt::format("{}", plan.timeout->count())}});
  Settings::from_environment();
}

std::vector<int> signals_to_pass_on() {
  std::vector<int> signals{SIGINT, SIGTERM, SIGQUIT, SIGCHLD};
  signals.insert(signals.end(), kNonFatalSignals.begin(), kNonFatalSignals.end());
  struct sigaction hangup {};
  ::sigaction(SIGHUP, nullptr, &hangup);
  if (hangup.sa_handler != SIG_IGN) signals.push_back(SIGHUP);  // Not under nohup.
  return signals;
}

/// Forwards signals until the supervisor exits, and returns its status as waitpid gives it.
int forward_signals(pid_t supervisor, const Descriptor& pipe, const SignalQueue& signals) {
  int status = 0;
  while (::waitpid(supervisor, &status, WNOHANG) == 0) {
    Deadline().wait(signals.descriptor(), POLLIN);
    const char signal = static_cast<char>(signals.take());
    if (std::count(kNonFatalSignals.begin(), kNonFatalSignals.end(), signal) != 0) {
      ::kill(supervisor, signal);
      if (signal == SIGTSTP) ::raise(SIGSTOP);
    } else if (signal != SIGCHLD && signal != 0 && ::write(pipe.get(), &signal, 1) < 0) {
      fail_errno("pass a signal on");
    }
  }
  return status;
}

}  // namespace

int launch(const LaunchPlan& plan) {
  apply_settings(plan);
  try {
    find_program(plan.command[0]);
  } catch (const CannotRun& error) {
    say(error.what());
    return error.status();
  }
  fill_standard_streams();
  std::fflush(nullptr);
  std::signal(SIGCHLD, SIG_DFL);
  const SignalQueue signals(signals_to_pass_on());
  // A shell that replaced itself with this program may have left it children.
  const std::vector<pid_t> inherited = descendants();
  adopt_orphans();

  const JobDirectory directory;
  Pipe pipe = Pipe::create();
  const pid_t supervisor = ::fork();
  if (supervisor < 0) fail_errno("start a process");
  if (supervisor == 0) {
    pipe.write_end = {};
    run_supervisor(plan, directory, std::move(pipe.read_end));
  }
  const int status = forward_signals(supervisor, pipe.write_end, signals);
  if (WIFSIGNALED(status)) {
    kill_descendants(inherited);
    directory.remove();
    say(exit_of("the job's supervisor process", status).reason);
  }
  return shell_status(status);
}

}  // namespace oneside
