#pragma once

#include <string>
#include <vector>

#include "diagnostics/pe_state.hpp"

namespace oneside {

struct RunningJob {
  int id;  ///< The process of its first PE that is still on this node.
  std::string command;
  std::vector<PeState> pes;

  /// Whether `pid` is one of its PEs or has started one, however indirectly.
  bool involves(int pid) const;
};

/// This user's jobs as they are now, by id. It reads their status tables through /proc, so it works
/// on a stopped job too, and never disturbs one.
std::vector<RunningJob> running_jobs();

}  // namespace oneside
