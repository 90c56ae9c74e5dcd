// The smallest useful kernel that communicates. compare.sh reports the registers that it takes.
#include <nvshmem.h>
#include <nvshmemx.h>

__global__ void put_and_wait(float* dest, const float* source, size_t count, uint64_t* flag,
                             int pe) {
  nvshmemx_float_put_signal_nbi_block(dest, source, count, flag, 1, NVSHMEM_SIGNAL_SET, pe);
  if (threadIdx.x == 0) nvshmem_signal_wait_until(flag, NVSHMEM_CMP_GE, 1);
}

// Registers are counted in the linked program, where the library's device functions are known.
int main() {}
