// Each PE writes its number into the next PE's memory:  oneside run -n 4 --cpu ring_cpu
#include <shmem.h>
#include <stdio.h>

static int inbox = -1;  // One on every PE.

int main(void) {
  shmem_init();
  const int me = shmem_my_pe(), n = shmem_n_pes();
  shmem_int_p(&inbox, me, (me + 1) % n);
  shmem_barrier_all();  // Past this, every PE's write has landed.
  printf("PE %d of %d received %d\n", me, n, inbox);
  shmem_finalize();
  return inbox == (me + n - 1) % n ? 0 : 1;
}
