/* Two PEs' speeds through the network, as ucx_perftest measures its own. With the argument "puts",
 * those that ib_write_lat and ib_write_bw measure, in rounds that an emulated machine can afford.
 */
#define _POSIX_C_SOURCE 200809L
#include <shmem.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { kRounds = 20000, kMessages = 1000, kWindow = 32, kBytes = 1 << 20 };
enum { kFewRounds = 2000, kFewMessages = 64 };

static long word;

static double seconds(clockid_t clock) {
  struct timespec now;
  clock_gettime(clock, &now);
  return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static void report(const char* name, double value, const char* unit) {
  if (shmem_my_pe() == 0) printf("%s %.3f %s\n", name, value, unit);
}

static void ping_pong(long round) {
  if (shmem_my_pe() == 1) shmem_long_wait_until(&word, SHMEM_CMP_EQ, round);
  shmem_long_p(&word, round, 1 - shmem_my_pe());
  if (shmem_my_pe() == 0) shmem_long_wait_until(&word, SHMEM_CMP_EQ, round);
}

static void get(long round) {
  if (shmem_my_pe() == 0) word = shmem_long_g(&word, 1) + round;
}

static void fetch_add(long round) {
  if (shmem_my_pe() == 0) shmem_long_atomic_fetch_add(&word, round, 1);
}

static char* buffer;

static void stream(long round) {
  if (shmem_my_pe() != 0) return;
  shmem_putmem_nbi(buffer, buffer, kBytes, 1);
  if (round % kWindow == 0) shmem_quiet();
}

/* The mean seconds of a round, after a tenth as many to warm up. */
static double timed(void (*act)(long round), long rounds) {
  for (long round = 1; round <= rounds / 10; ++round) act(-round);
  shmem_barrier_all();
  const double start = seconds(CLOCK_MONOTONIC);
  for (long round = 1; round <= rounds; ++round) act(round);
  shmem_quiet();
  const double mean = (seconds(CLOCK_MONOTONIC) - start) / (double)rounds;
  shmem_barrier_all();
  return mean;
}

static int by_value(const void* a, const void* b) {
  return (*(const double*)a > *(const double*)b) - (*(const double*)a < *(const double*)b);
}

/* The median seconds of a round, which ib_write_lat calls typical. */
static double typical(void (*act)(long round)) {
  static double times[kFewRounds];
  double last = seconds(CLOCK_MONOTONIC);
  for (long round = 1; round <= kFewRounds; ++round) {
    act(round);
    const double now = seconds(CLOCK_MONOTONIC);
    times[round - 1] = now - last;
    last = now;
  }
  qsort(times, kFewRounds, sizeof *times, by_value);
  return times[kFewRounds / 2];
}

static double idle_percent(void) {
  const struct timespec settle = {0, 100000000};
  const struct timespec rest = {2, 0};
  nanosleep(&settle, NULL);
  const double before = seconds(CLOCK_PROCESS_CPUTIME_ID);
  nanosleep(&rest, NULL);
  return 100 * (seconds(CLOCK_PROCESS_CPUTIME_ID) - before) / (double)rest.tv_sec;
}

int main(int argc, char** argv) {
  const int all = argc < 2 || strcmp(argv[1], "puts") != 0;
  shmem_init();
  buffer = shmem_calloc(kBytes, 1);
  report("put_half_trip", 1e6 * (all ? timed(ping_pong, kRounds) : typical(ping_pong)) / 2, "us");
  if (all) report("get", 1e6 * timed(get, kRounds), "us");
  if (all) report("fetch_add", 1e6 * timed(fetch_add, kRounds), "us");
  report("put.1M", 1 / timed(stream, all ? kMessages : kFewMessages), "MiB/s");
  if (all) report("idle_cpu", idle_percent(), "%");
  shmem_finalize();
  return 0;
}
