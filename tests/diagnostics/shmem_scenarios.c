/* OpenSHMEM programs for the tests: `shmem_scenarios hang`, or `shmem_scenarios flag [fence]`. */

#include <shmem.h>
#include <stdio.h>
#include <string.h>

static long flags[4];
static long data;

static int flag_after_put(int fence) {
  for (long round = 1; round <= 400; ++round) {
    if (shmem_my_pe() == 0) {
      shmem_long_p(&data, round, 1);
      if (fence) shmem_fence();
      shmem_long_atomic_set(flags, round, 1);
    } else {
      shmem_long_wait_until(flags, SHMEM_CMP_EQ, round);
      if (shmem_long_g(&data, 1) != round) {
        fputs("wrong: stale data\n", stderr);
        return 42;
      }
    }
    shmem_barrier_all();
  }
  return 0;
}

int main(int argc, char** argv) {
  shmem_init();
  if (argc > 1 && strcmp(argv[1], "hang") == 0) shmem_long_wait_until(flags + 2, SHMEM_CMP_GT, 7);
  const int status = flag_after_put(argc > 2);
  if (status == 0) shmem_finalize();
  return status;
}
