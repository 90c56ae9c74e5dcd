// Each PE writes its number into the next PE's GPU memory:  oneside run -n 4 ring
#include <nvshmem.h>
#include <nvshmemx.h>
#include <stdio.h>

__global__ void pass_on(int* inbox, int me, int n) { nvshmem_int_p(inbox, me, (me + 1) % n); }

int main() {
  nvshmem_init();
  cudaSetDevice(nvshmem_team_my_pe(NVSHMEMX_TEAM_NODE));
  int me = nvshmem_my_pe(), n = nvshmem_n_pes(), received = -1;
  int* inbox = static_cast<int*>(nvshmem_malloc(sizeof(int)));  // One on every PE.
  pass_on<<<1, 1>>>(inbox, me, n);
  nvshmemx_barrier_all_on_stream(nullptr);  // Past this, every PE's write has landed.
  cudaMemcpy(&received, inbox, sizeof(int), cudaMemcpyDeviceToHost);
  printf("PE %d of %d received %d\n", me, n, received);
  nvshmem_free(inbox);
  nvshmem_finalize();
  return received == (me + n - 1) % n ? 0 : 1;
}
