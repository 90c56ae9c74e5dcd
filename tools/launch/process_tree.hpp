#pragma once

#include <sys/types.h>

#include <span>
#include <vector>

namespace oneside {

/// Makes this process the parent of its descendants' orphans, so that none slips out of sight.
void adopt_orphans();

/// This process's descendants, zombies included, less the `spared` and their descendants.
std::vector<pid_t> descendants(std::span<const pid_t> spared = {});

/// Kills and reaps those descendants, and any that they start meanwhile. Returns the ones that are
/// stuck in the kernel after some seconds.
std::vector<pid_t> kill_descendants(std::span<const pid_t> spared = {});

}  // namespace oneside
