#include "launch/pe_processes.hpp"

#include <fcntl.h>
#include <sys/wait.h>

#include <csignal>

#include "launch/mpirun.hpp"

namespace oneside {

PeProcesses::PeProcesses(OutputRelay& relay, ControlServer& switchboard, ExitTracker& inquest)
    : relay_(relay),
      switchboard_(switchboard),
      inquest_(inquest),
      no_input_(::open("/dev/null", O_RDONLY | O_CLOEXEC)) {}

Streams PeProcesses::streams_of(int pe, const OutputRelay::Inlets& inlets) const {
  return {pe == 0 ? STDIN_FILENO : no_input_.get(), inlets.out.get(),
          (inlets.err ? inlets.err : inlets.out).get()};
}

void PeProcesses::start(const LaunchPlan& plan, int node_size, JobDirectory& directory,
                        int interrupt) {
  for (int pe = 0; pe < plan.n_pes && !readable(interrupt); ++pe) {
    OutputRelay::Inlets inlets = relay_.add_process(OutputRelay::Writer::pe);
    if (plan.mpi) {
      unclaimed_[pe] = std::move(inlets);
      continue;
    }
    // What keeps the program from running shows on the first PE.
    const bool confirm = pe == 0;
    const int cpu = plan.cpus.empty() ? -1 : plan.cpus[pe % plan.cpus.size()];
    children_[spawn(
        {plan.command, variables_of_pe(pe, node_size), streams_of(pe, inlets), confirm, cpu})] = pe;
  }
  if (!plan.mpi || readable(interrupt)) return;
  Spawn mpirun = through_mpirun(plan, directory);
  const OutputRelay::Inlets inlets = relay_.add_process(OutputRelay::Writer::mpirun);
  mpirun.streams = streams_of(-1, inlets);
  mpirun_ = spawn(mpirun);
}

void PeProcesses::hear() {
  // Reaped first and judged last, so that all that a PE said before it ended has been heard.
  std::vector<std::pair<pid_t, int>> reaped;
  int wait_status = 0;
  for (pid_t pid = 0; (pid = ::waitpid(-1, &wait_status, WNOHANG)) > 0;) {
    reaped.emplace_back(pid, wait_status);
  }
  switchboard_.serve(inquest_);
  for (const auto& [pid, status] : reaped) {
    if (const auto child = children_.extract(pid)) inquest_.ended(child.mapped(), status);
    if (pid != mpirun_) continue;
    mpirun_ = 0;
    if (status != 0 && !inquest_.must_end()) inquest_.conclude(verdict_on("mpirun", status));
  }
  for (const Connection& supervisor : switchboard_.take(Errand::streams)) {
    if (const auto inlets = unclaimed_.extract(supervisor.who.pe)) {
      supervisor.socket.send_files(streams_of(inlets.key(), inlets.mapped()));
    }
  }
  if (!inquest_.must_end()) switchboard_.tell_waiters(inquest_.departed());
}

std::map<pid_t, int> PeProcesses::running() const {
  std::map<pid_t, int> pes = children_;
  const std::vector<int>& departed = inquest_.departed();
  for (const PeerInfo& rank : switchboard_.callers(Errand::supervisor)) {
    if (std::count(departed.begin(), departed.end(), rank.pe) == 0) pes[rank.pid] = rank.pe;
  }
  return pes;
}

void PeProcesses::signal(int signal) const {
  for (const auto& [group, pe] : running()) ::kill(-group, signal);
}

void PeProcesses::dismiss() {
  // All that mpirun could still say is that the PEs were killed.
  if (mpirun_is_running()) relay_.silence_mpirun();
  unclaimed_.clear();
  signal(SIGKILL);
  switchboard_.hang_up(Errand::supervisor);
}

}  // namespace oneside
