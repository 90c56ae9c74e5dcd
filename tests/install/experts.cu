// The combine step of a mixture of experts, in the shape that pplx-kernels gives it. Its launch
// bounds let the compiler take 128 registers; with NVSHMEM, pplx's takes 56. With more than 64, one
// block fills an SM, and on a shared GPU a grid with a block for each SM cannot start beside a
// peer's last waiting block.

#include <nvshmem.h>

__global__ __launch_bounds__(512, 1) void combine(char* inbox, int4* staged, const int4* outputs,
                                                  const unsigned* origins, uint64_t* arrived,
                                                  uint64_t* started, unsigned tokens, size_t bytes,
                                                  unsigned experts, unsigned replicas) {
  const int me = nvshmem_my_pe();
  for (int pe = blockIdx.x * blockDim.x + threadIdx.x; pe < nvshmem_n_pes();
       pe += gridDim.x * blockDim.x)
    nvshmemx_signal_op(started + me, 1, NVSHMEM_SIGNAL_SET, pe);

  const size_t vectors = bytes / sizeof(int4);
  for (unsigned token = blockIdx.x; token < tokens; token += gridDim.x) {
    int4* const row = staged + token * vectors;
    for (size_t i = threadIdx.x; i < vectors; i += blockDim.x)
      row[i] = outputs[token * vectors + i];
    __syncthreads();
    const unsigned group = origins[2 * token];
    const unsigned slot = origins[2 * token + 1];
    for (unsigned i = threadIdx.x / 32; i < replicas; i += blockDim.x / 32) {
      nvshmemx_putmem_signal_nbi_warp(inbox + (me * tokens + slot) * bytes, row, bytes,
                                      arrived + slot, 1, NVSHMEM_SIGNAL_ADD, group * replicas + i);
    }
  }
  for (unsigned token = blockIdx.x; token < tokens; token += gridDim.x)
    nvshmem_uint64_wait_until(arrived + token, NVSHMEM_CMP_EQ, experts);
}
