#pragma once

#include <cuda_runtime_api.h>

namespace oneside::bench {

/// Throws "cannot <action>: <CUDA's words>" unless `error` is success.
void check(cudaError_t error, const char* action);

}  // namespace oneside::bench
