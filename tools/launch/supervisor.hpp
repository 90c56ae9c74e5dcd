#pragma once

#include <array>
#include <csignal>

#include "launch/job_directory.hpp"
#include "launch/launch.hpp"
#include "platform/descriptor.hpp"

namespace oneside {

/// Signals that the PEs get and the job survives. The launcher sends them on to the supervisor.
inline constexpr std::array kNonFatalSignals{SIGUSR1, SIGUSR2, SIGTSTP, SIGCONT};

/// The supervisor: the launcher's child that starts the PEs, monitors them and cleans up after
/// them. It is a process of its own so that it can do so after the launcher is killed.
///
/// `launcher` is a pipe. A byte on it is a signal that ends the job; its end is the launcher's.
[[noreturn]] void run_supervisor(const LaunchPlan& plan, JobDirectory directory,
                                 Descriptor launcher);

}  // namespace oneside
