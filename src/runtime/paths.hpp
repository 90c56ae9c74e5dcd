#pragma once

#include "bootstrap/bootstrap.hpp"
#include "topology/hardware.hpp"
#include "topology/path_table.hpp"

// How the PEs work out their PathTables. Both are collective.

namespace oneside {

/// Also makes this PE's island the bootstrap's. If the heap is `on_gpu`, this table serves only the
/// library's own host memory.
PathTable find_host_paths(Bootstrap& bootstrap, const Settings& settings, bool on_gpu);

/// For heaps on GPUs, this PE's being the CUdevice `device`. Each island lies within one of the
/// host's.
PathTable find_gpu_paths(Bootstrap& bootstrap, const Settings& settings, int device);

}  // namespace oneside
