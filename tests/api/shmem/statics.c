/* Symmetric static variables. The tests link it in several ways. */

#define _GNU_SOURCE
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "api/shmem/check.h"

enum { HUGE_BYTES = 1 << 29 };

long initialised[3] = {11, 12, 13};
static long zeroed;
static char huge[HUGE_BYTES];
static const long constants[3] = {21, 22, 23};
static const long* const relocated = &constants[1];
static int in_child;

static atomic_int stop;
static atomic_long increments;

static void* increment(void* own_count) {
  while (!stop) {
    ++increments;
    ++*(long*)own_count;
  }
  return NULL;
}

static size_t resident_bytes_of_huge(void) {
  const size_t page = sysconf(_SC_PAGESIZE);
  const size_t pages = HUGE_BYTES / page - 1;
  unsigned char* const resident = malloc(pages);
  CHECK(mincore(huge + (page - (uintptr_t)huge % page), pages * page, resident) == 0);
  size_t count = 0;
  for (size_t i = 0; i < pages; ++i) count += resident[i] & 1;
  free(resident);
  return count * page;
}

static void note_child(void) { in_child = 1; }

static void check_fork(void) {
  int go[2];
  CHECK(pipe(go) == 0);
  const long before = zeroed;
  const pid_t child = fork();
  if (child == 0) {
    char byte;
    const int sees_its_own = read(go[0], &byte, 1) == 1 && zeroed == before && in_child &&
                             huge[HUGE_BYTES / 2] == 5 && initialised[2] == 13;
    initialised[2] = -1;
    if (fork() == 0) _exit(0);
    _exit(sees_its_own && wait(NULL) > 0 ? 0 : 1);
  }
  zeroed = -1;
  int status = -1;
  CHECK(write(go[1], "", 1) == 1 && waitpid(child, &status, 0) == child && status == 0);
  CHECK(initialised[2] == 13 && !in_child);
  zeroed = before;
}

static void check_job(long round) {
  const int me = shmem_my_pe();
  const int npes = shmem_n_pes();
  const int next = (me + 1) % npes;
  CHECK(shmem_long_g(&initialised[1], next) == 12 &&
        shmem_char_g(&huge[HUGE_BYTES / 2], next) == 5);
  shmem_long_atomic_add(&zeroed, 1, next);
  shmem_char_p(&huge[HUGE_BYTES - 1 - round], (char)(next + 1), next);
  shmem_barrier_all();
  CHECK(zeroed == round + 1 && huge[HUGE_BYTES - 1] == me + 1 &&
        huge[HUGE_BYTES - 1 - round] == me + 1);
  const char* const theirs = shmem_ptr(&huge[HUGE_BYTES - 1], next);
  CHECK(is_mapped(next) ? *theirs == next + 1 : theirs == NULL);
  CHECK(shmem_ptr(&zeroed, me) == &zeroed && shmem_addr_accessible(&zeroed, next));

  long copy[3];
  const long* pointer = NULL;
  shmem_long_get(copy, constants, 3, next);
  CHECK(copy[0] == 21 && copy[2] == 23 && shmem_addr_accessible(constants, next));
  shmem_long_iget(copy, constants, 1, 2, 2, next);
  shmem_getmem((void*)&pointer, (const void*)&relocated, sizeof pointer, me);
  CHECK(copy[1] == 23 && *pointer == 22);
  /* A constant that holds an address has another value on each PE. */
  static const long* as_variable;
  const long* their_variable = NULL;
  as_variable = relocated;
  shmem_barrier_all();
  shmem_getmem((void*)&pointer, (const void*)&relocated, sizeof pointer, next);
  shmem_getmem((void*)&their_variable, (const void*)&as_variable, sizeof pointer, next);
  CHECK(pointer == their_variable);
  static long sums[3];
  shmem_long_sum_reduce(SHMEM_TEAM_WORLD, sums, constants, 3);
  CHECK(sums[2] == 23L * npes);

  /* The C library's variables that the linker has copied into the program still work. */
  CHECK(setenv("STATICS_TEST", "1", 1) == 0 && environ != NULL && fflush(stdout) == 0);
  check_fork();
  /* A NIC that is no model locks all that it may reach. */
  CHECK(getenv("TEST_NIC") != NULL || resident_bytes_of_huge() < HUGE_BYTES / 16);
}

int main(void) {
  pthread_atfork(NULL, NULL, note_child);
  huge[HUGE_BYTES / 2] = 5;
  pthread_t thread;
  long own_count = 0;
  CHECK(pthread_create(&thread, NULL, increment, &own_count) == 0);
  for (long round = 0; round < 3; ++round) {
    shmem_init();
    if (round == 1) {
      stop = 1;
      CHECK(pthread_join(thread, NULL) == 0 && increments == own_count);
    }
    check_job(round);
    shmem_finalize();
  }
  check_fork();
  puts("passed");
  return 0;
}
