#pragma once

#include <string_view>

#include "launch/job_directory.hpp"
#include "launch/process.hpp"

// Under --mpi, mpirun starts `oneside mpi-rank PROGRAM...` for each rank. That rank wrapper gives
// its PE the variables and streams that the launcher would have, and reports how the PE ended.

namespace oneside {

inline constexpr std::string_view kRankWrapperCommand = "mpi-rank";

/// How to start the plan's PEs through the mpirun that matches its program's MPI.
Spawn through_mpirun(const LaunchPlan& plan, JobDirectory& directory);

/// The rank wrapper's main function. Returns its exit status.
int run_rank_wrapper(const std::vector<std::string>& words);

/// The variables that differ between PEs.
Variables variables_of_pe(int pe, int node_size);

}  // namespace oneside
