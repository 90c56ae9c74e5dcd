#pragma once

#include <cuda_runtime_api.h>

#include "bench/call.hpp"

namespace oneside::bench {

/// Throws "cannot <action>: <CUDA's words>" unless `error` is success.
void check(cudaError_t error, const char* action);

// Each takes half a minute to compile, and so has a file of its own.
void launch_thread_kernel(const Call& call, int repeats, cudaStream_t stream);
void launch_warp_kernel(const Call& call, int repeats, cudaStream_t stream);
void launch_block_kernel(const Call& call, int repeats, cudaStream_t stream);

/// Enqueues one kernel that makes `call` `repeats` times.
inline void launch_kernel(const Call& call, int repeats, cudaStream_t stream) {
  if (call.caller == Caller::thread) launch_thread_kernel(call, repeats, stream);
  if (call.caller == Caller::warp) launch_warp_kernel(call, repeats, stream);
  if (call.caller == Caller::block) launch_block_kernel(call, repeats, stream);
}

}  // namespace oneside::bench
