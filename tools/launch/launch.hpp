#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "platform/units.hpp"

namespace oneside {

/// Names and values of environment variables.
using Variables = std::vector<std::pair<std::string, std::string>>;

struct LaunchPlan {
  int n_pes = 1;
  std::vector<std::string> command;  ///< The program and its arguments.
  bool cpu = false;
  bool mpi = false;      ///< Start the PEs through mpirun.
  bool network = false;  ///< No PE maps another.
  bool check = false;
  std::optional<Seconds> timeout;  ///< For a wait inside the job, not for the job.
  bool use_gpus = true;            ///< False leaves the driver and MPS alone, as `cpu` does.
  std::vector<int> cpus;  ///< PEs are bound to these in turn; with none they are not bound.
  Variables variables;    ///< Added to every PE's environment.
};

/// Runs a job to its end and returns its exit status, having said why if it failed. Nothing of the
/// job outlives it, even if this process is killed. Throws for a bad plan or environment variable.
///
/// It forks, so call it with no other threads and before anything initialises CUDA.
int launch(const LaunchPlan& plan);

}  // namespace oneside
