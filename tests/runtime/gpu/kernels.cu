#include <nvshmem.h>
#include <nvshmemx.h>

#include "runtime/gpu/kernels.hpp"

namespace oneside::testing {
namespace {

constexpr int kThreads = 1024;

__device__ unsigned blocks_done;

__global__ void __launch_bounds__(kThreads, 2) besiege(Siege siege) {
  if (blockIdx.x == 0) {
    for (int naps = 0; naps < 60; ++naps) __nanosleep(500000);
    nvshmemx_int_put_signal_block(siege.copied_words, siege.private_words, siege.word_count,
                                  siege.started, 1, NVSHMEM_SIGNAL_SET, 1);
  }
  if (threadIdx.x == 0) nvshmem_signal_wait_until(siege.released, NVSHMEM_CMP_EQ, 1);
  __syncthreads();
  int sum = 0;
  for (size_t i = blockIdx.x * kThreads + threadIdx.x; i < siege.count; i += gridDim.x * kThreads) {
    sum += siege.data[i];
  }
  atomicAdd(siege.sums, sum);
  __threadfence();
  __syncthreads();
  if (threadIdx.x == 0 && atomicInc(&blocks_done, gridDim.x - 1) == gridDim.x - 1) {
    nvshmem_int_sum_reduce(NVSHMEM_TEAM_WORLD, siege.sums + 1, siege.sums, 1);
  }
}

__global__ void fresh() {}

__global__ void flood(int* words, int count, int base, int* counter) {
  const int i = static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x);
  if (i >= count) return;
  nvshmem_int_p(words + i, base + i, (nvshmem_my_pe() + 1) % nvshmem_n_pes());
  nvshmem_int_atomic_inc(counter, 0);
}

}  // namespace

void launch_siege(const Siege& siege, void* stream) {
  int device = 0;
  int sm_count = 0;
  int blocks_each = 0;
  cudaGetDevice(&device);
  cudaDeviceGetAttribute(&sm_count, cudaDevAttrMultiProcessorCount, device);
  cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks_each, besiege, kThreads, 0);
  besiege<<<sm_count * blocks_each, kThreads, 0, static_cast<cudaStream_t>(stream)>>>(siege);
}

void launch_fresh_kernel(void* stream) { fresh<<<1, 1, 0, static_cast<cudaStream_t>(stream)>>>(); }

void launch_flood(int* words, int count, int base, int* counter) {
  flood<<<(count + 255) / 256, 256>>>(words, count, base, counter);
}

}  // namespace oneside::testing
