/* Collective launch. Only the program's own CUDA runtime knows its kernels, so this is compiled
 * into the program. */
#pragma once

#include "oneside/nvshmem/setup.h"

static inline int oneside_resident_blocks(const char* call, const void* kernel, dim3 block,
                                          size_t shared_bytes, int* blocks) {
  const int sm_count = oneside_prepare_launch(call);
  if (sm_count == 0)
    return oneside_launch_failed(call, "this job has no GPU; run it without --cpu");
  const cudaError_t error = cudaOccupancyMaxActiveBlocksPerMultiprocessor(
      blocks, kernel, (int)(block.x * block.y * block.z), shared_bytes);
  if (error != cudaSuccess)
    return oneside_launch_failed(call, cudaGetErrorString(cudaGetLastError()));
  *blocks *= sm_count;
  return NVSHMEMX_SUCCESS;
}

/* The most blocks that are sure to run at once, on every PE that shares the GPU. */
static inline int nvshmemx_collective_launch_query_gridsize(const void* kernel, dim3 block,
                                                            void** arguments, size_t shared_bytes,
                                                            int* blocks) {
  (void)arguments;
  const int status = oneside_resident_blocks(__func__, kernel, block, shared_bytes, blocks);
  if (status == NVSHMEMX_SUCCESS) *blocks = oneside_sure_blocks(__func__, *blocks, 0);
  return status;
}

/* Launches so that all blocks run at once. An empty grid stands for the largest. */
static inline int nvshmemx_collective_launch(const void* kernel, dim3 grid, dim3 block,
                                             void** arguments, size_t shared_bytes,
                                             cudaStream_t stream) {
  int most = 0;
  const int status = oneside_resident_blocks(__func__, kernel, block, shared_bytes, &most);
  if (status != NVSHMEMX_SUCCESS) return status;
  if (grid.x == 0 || grid.y == 0 || grid.z == 0) {
    grid.x = (unsigned)oneside_sure_blocks(__func__, most, 0);
    grid.y = grid.z = 1;
  }
  if ((uint64_t)grid.x * grid.y * grid.z > (uint64_t)most) {
    return oneside_launch_failed(__func__,
                                 "the grid does not fit this PE's share of the GPU at once; "
                                 "nvshmemx_collective_launch_query_gridsize gives the limit");
  }
  oneside_sure_blocks(__func__, most, (int)(grid.x * grid.y * grid.z));
  if (cudaLaunchCooperativeKernel(kernel, grid, block, arguments, shared_bytes, stream) !=
      cudaSuccess) {
    return oneside_launch_failed(__func__, cudaGetErrorString(cudaGetLastError()));
  }
  return NVSHMEMX_SUCCESS;
}
