#pragma once

#include "io/memory.hpp"
#include "platform/cuda_driver.hpp"

namespace oneside::io {

/// As check_cuda, but it throws a Failure.
void require_cuda(CUresult result, std::string_view action);

/// Where the current context's kernels find `address`; null if they cannot reach it.
char* address_for_kernels(const void* address);

/// Pins `bounce` for every context, unless it is pinned. It stays so until this context ends.
CUresult pin(BounceBuffer bounce);

void copy_by_gpu(CUcontext context, BounceBuffer bounce, char* to, const char* from, size_t bytes);

}  // namespace oneside::io
