#pragma once

#include <cstddef>
#include <vector>

namespace oneside {

/// The memory that this process and its siblings can hold: RAM and swap, or less under a cgroup.
size_t usable_memory();

/// The CPUs that this process may run on.
int usable_cpus();

/// The lowest number among them.
int first_cpu();

/// Their numbers, with one hardware thread of every core before any core's second.
std::vector<int> cpus_by_core();

}  // namespace oneside
