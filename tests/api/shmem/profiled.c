/* A program with its own profiler, which must see the program's calls and no others. */

#include <pshmem.h>

#include "api/shmem/check.h"

static int puts_seen;
static int others_seen;

void shmem_long_put(long* dest, const long* source, size_t nelems, int pe) {
  ++puts_seen;
  pshmem_long_put(dest, source, nelems, pe);
}

void shmem_barrier_all(void) {
  ++others_seen;
  pshmem_barrier_all();
}

void shmem_quiet(void) {
  ++others_seen;
  pshmem_quiet();
}

int shmem_my_pe(void) {
  ++others_seen;
  return pshmem_my_pe();
}

int main(void) {
  static long lock;
  static uint64_t signal;
  shmem_init();
  shmem_pcontrol(2, "any", "arguments");
  long* const box = shmem_calloc(2, sizeof *box);
  const long sent = 42;
  const int next = (pshmem_my_pe() + 1) % shmem_n_pes();
  shmem_long_put(&box[0], &sent, 1, next);
  shmem_put(&box[1], &sent, 1, next);
  shmem_set_lock(&lock);
  shmem_clear_lock(&lock);
  CHECK(shmem_signal_fetch(&signal) == 0);
  shmem_barrier_all();
  CHECK(box[0] == 42 && box[1] == 42);
  shmem_free(box);
  shmem_finalize();
  CHECK(puts_seen == 2 && others_seen == 1);
  puts("passed");
  return 0;
}
