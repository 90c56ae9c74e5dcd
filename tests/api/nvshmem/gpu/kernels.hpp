#pragma once

#include <cuda_runtime_api.h>

namespace oneside::testing {

/// The kernel `void(int* box, int* seen)`. Block b puts `1000 * pe + b` into box[b] of the next PE.
/// After the grid and then the job have met, block b copies box[blocks - 1 - b] to seen[b].
const void* grid_kernel();

/// As that, but between the threads of a block's second warpgroup, the first having left.
void launch_warpgroup_ring(int* box, int* seen);

/// Lets the stream's next kernel start at once, and stores `value` only milliseconds later.
void launch_late_write(int* word, int value, cudaStream_t stream);
void launch_global_exit(int status);

}  // namespace oneside::testing
