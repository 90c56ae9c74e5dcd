#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>

namespace oneside::testing {

/// PE 0 sends `rounds` values to `data` of PE 1, each followed by `flag`. PE 1 polls the flag with
/// its own loads, calls quiet or else fence, and counts in `stale` the old data that it then reads.
void launch_poll_then_load(bool quiet, int rounds, int* data, int* flag, int* stale);

/// A block that fills an SM; its arguments are `int* arrived, int all`. It ends once
/// `all` blocks have added themselves to every PE's `arrived`.
const void* whole_sm_kernel(size_t& shared_bytes);

/// Adds 1 to `word`.
void launch_increment(int* word, cudaStream_t stream);

/// Each of `threads` threads adds 1 to PE 0's `signal` with a put, and a block of them once more.
void launch_signal_adds(int threads, uint64_t* signal, int* data);

/// Makes the world team's next step `even`, or the one after if it would have been odd.
void launch_skip_steps(uint32_t even);

}  // namespace oneside::testing
