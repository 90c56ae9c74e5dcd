// Compiled several times, as a part of a program, of a shared library and of a module. The build
// gives each copy its own RING and RING_KERNEL.

#include <nvshmem.h>
#include <nvshmemx.h>

/// Leaves `base` plus the previous PE's number in box[1].
extern "C" __global__ void RING_KERNEL(int* box, int base) {
  nvshmem_int_p(box, base + nvshmem_my_pe(), (nvshmem_my_pe() + 1) % nvshmem_n_pes());
  nvshmem_barrier_all();
  box[1] = box[0];
}

/// Gives the previous PE's number, or less than 0.
extern "C" int RING() {
  int* const box = static_cast<int*>(nvshmem_calloc(2, sizeof(int)));
  RING_KERNEL<<<1, 1>>>(box, 100);
  int seen = 0;
  cudaMemcpy(&seen, box + 1, sizeof seen, cudaMemcpyDeviceToHost);
  nvshmem_free(box);
  return cudaGetLastError() == cudaSuccess ? seen - 100 : -1;
}
