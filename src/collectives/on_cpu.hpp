#pragma once

#include "oneside/primitives/collective.hpp"
#include "oneside/primitives/cpu/reduce.hpp"

// The CPU's collectives, compiled once.

namespace oneside {

/// run_collective() by the calling thread. `stride` is the distance between the PEs' areas.
void run_on_cpu(TeamArea& area, int64_t stride, const Collective& call);

/// The loop of `call`, or none if it reduces nothing.
Reducer cpu_reducer(const Collective& call);

}  // namespace oneside
