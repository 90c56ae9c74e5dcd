#pragma once

#include <cuda_runtime_api.h>

#include "bench/call.hpp"

namespace oneside::bench {

/// Enqueues one kernel that makes `call` `repeats` times.
void launch_kernel(const Call& call, int repeats, cudaStream_t stream);

}  // namespace oneside::bench
