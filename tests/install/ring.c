/* A host program that is both C and C++. HEADER, if given, is the only one of ours that it reads.
 */

#ifdef HEADER
#include HEADER
#else
#include <nvshmem.h>
#include <nvshmemx.h>
#endif

#include <stdio.h>

int main(void) {
  nvshmem_init();
  const int me = nvshmem_my_pe();
  const int n = nvshmem_n_pes();
  int* const box = (int*)nvshmem_calloc(2, sizeof(int));
  assert(box != NULL);
  nvshmem_int_p(box, me + 1, (me + 1) % n);
  nvshmem_barrier_all();
  if (nvshmem_int_sum_reduce(NVSHMEM_TEAM_WORLD, box + 1, box, 1) != NVSHMEMX_SUCCESS) return 1;
  if (me == 0) printf("got %d, sum %d\n", nvshmem_int_g(box, 0), nvshmem_int_g(box + 1, 0));
  nvshmem_free(box);
  nvshmem_finalize();
  return 0;
}
