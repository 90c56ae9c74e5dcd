#include <nvshmem.h>
#include <nvshmemx.h>

#include "ibgda/gpu/crowd.hpp"

namespace oneside::testing {
namespace {

constexpr unsigned kBlock = 512;

__device__ int next_pe() { return (nvshmem_my_pe() + 1) % nvshmem_n_pes(); }
__device__ unsigned in_grid() { return blockIdx.x * blockDim.x + threadIdx.x; }

__global__ void scalar_puts(uint64_t* words, unsigned rounds) {
  for (uint64_t i = in_grid(); i < uint64_t{rounds} * kCrowd; i += kCrowd)
    nvshmem_uint64_p(words + i, ~i, next_pe());
}

__global__ void fetches(uint64_t* counters, uint64_t* tickets) {
  const unsigned thread = in_grid();
  tickets[thread] = thread % 4 == 0 ? nvshmem_uint64_atomic_fetch_add(counters + 1, 1, next_pe())
                                    : nvshmem_uint64_atomic_swap(counters, thread, next_pe());
}

__global__ void both_ways(uint64_t* words, unsigned rounds, uint64_t* faults) {
  uint64_t* const pair = words + size_t{2} * blockIdx.x;
  for (uint64_t round = 1; round <= rounds; ++round) {
    const uint64_t on_stack[] = {round, round};
    nvshmem_uint64_p(pair, 0, next_pe());
    nvshmem_fence();
    nvshmem_uint64_put(pair, on_stack, 2, next_pe());
    nvshmem_fence();
    nvshmem_uint64_atomic_add(pair, 1000, next_pe());
    if (nvshmem_uint64_atomic_fetch(pair, next_pe()) != round + 1000) faults[0] = round;
  }
}

__global__ void signalled_puts(uint64_t* dest, const uint64_t* source, size_t count,
                               uint64_t* signal) {
  const size_t part = count / gridDim.x;
  const size_t first = blockIdx.x * part;
  for (int pe = 0; pe < nvshmem_n_pes(); ++pe) {
    nvshmemx_uint64_put_signal_nbi_block(dest + first, source + first, pe == next_pe() ? part : 0,
                                         signal, 1, NVSHMEM_SIGNAL_ADD, pe);
  }
}

}  // namespace

void launch_scalar_puts(uint64_t* words, unsigned rounds) {
  scalar_puts<<<kCrowd / kBlock, kBlock>>>(words, rounds);
}

void launch_fetches(uint64_t* counters, uint64_t* tickets) {
  fetches<<<kCrowd / kBlock, kBlock>>>(counters, tickets);
}

void launch_both_ways(uint64_t* words, unsigned rounds, uint64_t* faults) {
  both_ways<<<kOrderedThreads, 1>>>(words, rounds, faults);
}

void launch_signalled_puts(uint64_t* dest, const uint64_t* source, size_t count, uint64_t* signal,
                           unsigned blocks) {
  signalled_puts<<<blocks, kBlock>>>(dest, source, count, signal);
}

}  // namespace oneside::testing
