// The smallest useful kernels that communicate. compare.py reports the registers that they take.
#include <nvshmem.h>
#include <nvshmemx.h>

extern "C" __global__ void put_and_wait(float* dest, const float* source, size_t count,
                                        uint64_t* flag, int pe) {
  nvshmemx_float_put_signal_nbi_block(dest, source, count, flag, 1, NVSHMEM_SIGNAL_SET, pe);
  if (threadIdx.x == 0) nvshmem_signal_wait_until(flag, NVSHMEM_CMP_GE, 1);
}

extern "C" __global__ void put_and_wait_in_loop(float* dest, const float* source, size_t count,
                                                uint64_t* flag, int pe, int rounds) {
  for (int round = 1; round <= rounds; ++round) {
    nvshmemx_float_put_signal_nbi_block(dest, source, count, flag, round, NVSHMEM_SIGNAL_SET, pe);
    if (threadIdx.x == 0) nvshmem_signal_wait_until(flag, NVSHMEM_CMP_GE, round);
    __syncthreads();
  }
}

extern "C" __global__ void put_and_wait_by_thread(float* dest, const float* source, size_t count,
                                                  uint64_t* flag, int pe) {
  nvshmem_float_put_signal_nbi(dest, source, count, flag, 1, NVSHMEM_SIGNAL_SET, pe);
  nvshmem_signal_wait_until(flag, NVSHMEM_CMP_GE, 1);
}

// Registers are counted in the linked program, where the library's device functions are known.
int main() {}
