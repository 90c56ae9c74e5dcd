#pragma once

#include <cstddef>

namespace oneside {

/// The memory that this process and its siblings can hold: RAM and swap, or less under a cgroup.
size_t usable_memory();

/// The CPUs that this process may run on.
int usable_cpus();

}  // namespace oneside
