#pragma once

#include <optional>
#include <string>

#include "platform/settings.hpp"

// What other projects' launchers tell a process about its job.
//
// PEs on one node need nothing from a launcher but their numbers and a name for the job, so none of
// these uses its key-value store. That leaves its connection to an MPI in the same process, and
// leaves the waiting to Bootstrap, which can say who is missing. PEs on several nodes must also
// learn the root's address.

namespace oneside {

struct LauncherEnv {
  std::string launcher;  ///< For people.
  int pe = 0;
  int n_pes = 1;
  int local_pes = 1;        ///< How many of them are on this node; 0 if it does not say.
  std::string job_facts{};  ///< The same in every PE of the job, and in no other job.
  bool has_pmix = false;
  std::string first_host{};  ///< The name of PE 0's node, if it gives one.
};

// Each gives nothing if no launcher of its kind started this process.

/// Open MPI's mpirun, srun --mpi=pmix, and any other PMIx server.
std::optional<LauncherEnv> env_from_pmix(const Settings& settings);

/// MPICH's mpiexec and srun --mpi=pmi2.
std::optional<LauncherEnv> env_from_pmi();

/// torchrun, or a script that sets its variables.
std::optional<LauncherEnv> env_from_torchrun();

/// Throws if this process is one of several tasks that srun started with no PMI.
void refuse_srun_without_pmi();

/// The variable's value; empty if it is not set.
std::string environment_text(const char* name);

}  // namespace oneside
