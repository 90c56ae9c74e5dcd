#include <nvshmem.h>

#include "api/nvshmem/gpu/litmus.hpp"
#include "oneside/primitives/team.hpp"

namespace oneside::testing {
namespace {

/// Not inlined, so that it is one plain load that the first-level cache may serve.
__device__ __noinline__ int plain_load(const int* word) { return *word; }

__global__ void poll_then_load(bool quiet, int rounds, int* data, int* flag, int* stale) {
  for (int round = 1; round <= rounds; ++round) {
    if (nvshmem_my_pe() == 0) {
      nvshmem_int_p(data, round, 1);
      nvshmem_fence();
      nvshmem_int_p(flag, round, 1);
      nvshmem_int_wait_until(flag, NVSHMEM_CMP_EQ, round);
    } else if (nvshmem_my_pe() == 1) {
      while (*static_cast<volatile int*>(flag) != round) continue;
      quiet ? nvshmem_quiet() : nvshmem_fence();
      if (plain_load(data) != round) atomicAdd(stale, 1);
      nvshmem_int_p(flag, round, 0);
    }
  }
}

__global__ void meet_all_blocks(int* arrived, int all) {
  for (int pe = 0; pe < nvshmem_n_pes(); ++pe) nvshmem_int_atomic_inc(arrived, pe);
  nvshmem_int_wait_until(arrived, NVSHMEM_CMP_GE, all);
}

__global__ void increment(int* word) { ++*word; }

__global__ void signal_adds(uint64_t* signal, int* data) {
  nvshmem_int_put_signal(data, data + 1, 1, signal, 1, NVSHMEM_SIGNAL_ADD, 0);
  nvshmemx_int_put_signal_block(data, data + 1, 1, signal, 1, NVSHMEM_SIGNAL_ADD, 0);
}

__global__ void skip_steps(uint32_t even) {
  uint32_t& steps = reinterpret_cast<TeamArea*>(oneside_device_state.teams)->steps_taken;
  steps = even + steps % 2;
}

}  // namespace

void launch_poll_then_load(bool quiet, int rounds, int* data, int* flag, int* stale) {
  poll_then_load<<<1, 1>>>(quiet, rounds, data, flag, stale);
}

const void* whole_sm_kernel(size_t& shared_bytes) {
  int device = 0;
  int most = 0;
  cudaGetDevice(&device);
  cudaDeviceGetAttribute(&most, cudaDevAttrMaxSharedMemoryPerBlockOptin, device);
  cudaFuncSetAttribute(meet_all_blocks, cudaFuncAttributeMaxDynamicSharedMemorySize, most);
  shared_bytes = most;
  return reinterpret_cast<const void*>(meet_all_blocks);
}

void launch_increment(int* word, cudaStream_t stream) { increment<<<1, 1, 0, stream>>>(word); }

void launch_signal_adds(int threads, uint64_t* signal, int* data) {
  signal_adds<<<1, threads>>>(signal, data);
}

void launch_skip_steps(uint32_t even) { skip_steps<<<1, 1>>>(even); }

}  // namespace oneside::testing
