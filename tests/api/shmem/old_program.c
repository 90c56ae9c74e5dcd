/* A program in the style of SGI's SHMEM, as C99. With an argument, PE 0 exits with that status. */

#include <mpp/shmem.h>
#include <stdlib.h>
#include <time.h>

#include "api/shmem/check.h"

static long flags[3];
long sync_work[_SHMEM_BARRIER_SYNC_SIZE];

int main(int argc, char** argv) {
  start_pes(0);
  start_pes(0);
  const int me = _my_pe();
  const int next = (me + 1) % _num_pes();
  if (argc > 1 && me == 0) return atoi(argv[1]);

  long* block = shmalloc(2 * sizeof *block);
  long* const aligned = shmemalign(4096, sizeof *aligned);
  CHECK((uintptr_t)aligned % 4096 == 0);
  block[1] = me;
  block = shrealloc(block, 1000 * sizeof *block);
  CHECK(shmem_long_g(&block[1], next) == next);
  shfree(aligned);
  shfree(block);

  CHECK(shmem_swap(&flags[0], 7, next) == 0);
  shmem_wait(&flags[0], 0);
  shmem_long_p(&flags[1], 8, next);
  shmem_fence();
  shmem_long_p(&flags[2], 9, next);
  shmem_wait_until(&flags[2], _SHMEM_CMP_EQ, 9);
  CHECK(flags[0] == 7 && flags[1] == 8);

  shmem_set_cache_inv();
  shmem_set_cache_line_inv(flags);
  shmem_clear_cache_inv();
  shmem_clear_cache_line_inv(flags);
  shmem_udcflush();
  shmem_udcflush_line(flags);
  shmem_barrier(0, 0, _num_pes(), sync_work);

  /* The others have returned from main by now, and the implicit finalize keeps them in the job. */
  if (me == 0) {
    const clock_t end = clock() + CLOCKS_PER_SEC / 5;
    while (clock() < end) CHECK(shmem_long_g(&flags[2], next) == 9);
  }
  puts("passed");
  return 0;
}
