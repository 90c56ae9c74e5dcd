/* OpenSHMEM on CPUs, with only the API that both 1.4 and 1.5 have:  cpu [all|barrier|init|mem]
 *
 * PE 0 prints "ROW VALUE UNIT", the median over up to 31 batches of a batch's mean. A batch takes
 * about 5 ms and a row about 1 s, even when PEs outnumber cores. Point-to-point rows go from PE 0
 * to PE 1, which waits in a barrier. Wrong data ends the job with status 1. */
#define _POSIX_C_SOURCE 200809L
#include <shmem.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { kSamples = 31, kLargestPut = 64 << 20, kLargestSum = 1 << 20, kWindow = 1024 };

static int me, pes;
static long *word, *agreed, *window, *psync[2], sequence;
static char *put_dest, *put_source;
static size_t put_bytes;
static double *sum_source, *sum_dest[2], *sum_work[2];
static int sum_count, turn;

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec + 1e-9 * time.tv_nsec;
}

static int ascending(const void* a, const void* b) {
  const double x = *(const double*)a, y = *(const double*)b;
  return (x > y) - (x < y);
}

static void check(int ok, const char* what) {
  if (ok) return;
  fprintf(stderr, "PE %d: wrong result from %s\n", me, what);
  shmem_global_exit(1);
  exit(1);
}

static void report(const char* row, double value, const char* unit) {
  if (me == 0) printf("%s %.4g %s\n", row, value, unit);
  fflush(stdout);
}

static void* symmetric(size_t bytes) {
  void* const memory = shmem_calloc(1, bytes);
  check(memory != NULL, "shmem_calloc; raise SHMEM_SYMMETRIC_SIZE");
  return memory;
}

/* PE 0's value, on every PE. */
static long agree(long value) {
  if (me == 0) *agreed = value;
  shmem_barrier_all();
  if (me != 0) value = shmem_long_g(agreed, 0);
  shmem_barrier_all();
  return value;
}

static double batch(void (*operations)(long), long n) {
  shmem_barrier_all();
  const double start = now();
  operations(n);
  const double seconds = now() - start;
  shmem_barrier_all();
  return seconds;
}

/* The seconds that one operation takes. */
static double measure(void (*operations)(long)) {
  long n = 1;
  double seconds = batch(operations, 1), samples[kSamples];
  for (int i = 0; i < 12; ++i, n *= 4) {
    seconds = batch(operations, n);
    if (agree((seconds > 2.5e-3 && n >= 4) || seconds > 0.02)) break;
  }
  const long count = agree(seconds * kSamples < 1 ? kSamples
                           : seconds * 5 > 1      ? 5
                                                  : (long)(1 / seconds) | 1);
  for (long i = 0; i < count; ++i) samples[i] = batch(operations, n) / n;
  qsort(samples, count, sizeof *samples, ascending);
  return samples[count / 2];
}

static void puts_with_quiet(long n) {
  for (long i = 0; i < n; ++i) {
    ++sequence;
    if (me != 0) continue;
    shmem_putmem(word, &sequence, 8, 1);
    shmem_quiet();
  }
}

static void ping_pongs(long n) {
  for (long i = 0; i < n; ++i) {
    ++sequence;
    if (me == 0) {
      shmem_long_p(word, sequence, 1);
      shmem_long_wait_until(word, SHMEM_CMP_EQ, sequence);
    }
    if (me == 1) {
      shmem_long_wait_until(word, SHMEM_CMP_EQ, sequence);
      shmem_long_p(word, sequence, 0);
    }
  }
}

static void gets8(long n) {
  if (me != 0) return;
  for (long i = 0; i < n; ++i) {
    long value = 0;
    shmem_getmem(&value, word, 8, 1);
    check(value == 4243, "get");
  }
}

static void fetch_adds(long n) {
  for (long i = 0; i < n; ++i, ++sequence)
    if (me == 0) check(shmem_long_atomic_fetch_add(word, 1, 1) == sequence, "fetch_add");
}

static void barriers(long n) {
  for (long i = 0; i < n; ++i) shmem_barrier_all();
}

static void sums(long n) {
  for (long i = 0; i < n; ++i) {
    turn ^= 1;
    shmem_double_sum_to_all(sum_dest[turn], sum_source, sum_count, 0, 0, pes, sum_work[turn],
                            psync[turn]);
  }
}

static void large_puts(long n) {
  if (me != 0) return;
  for (long i = 0; i < n; ++i) {
    shmem_putmem(put_dest, put_source, put_bytes, 1);
    shmem_quiet();
  }
}

static void windows_of_puts(long n) {
  for (long i = 0; i < n; ++i) {
    ++sequence;
    if (me != 0) continue;
    for (int j = 0; j < kWindow; ++j) shmem_long_p(window + j, sequence + j, 1);
    shmem_quiet();
  }
}

static void allocations(long n) {
  for (long i = 0; i < n; ++i) {
    void* const memory = shmem_malloc(4096);
    check(memory != NULL, "shmem_malloc");
    shmem_free(memory);
  }
}

static void reset(long value) {
  shmem_barrier_all();
  *word = value;
  sequence = 0;
  shmem_barrier_all();
}

static void report_memory(const char* row, const char* path, const char* label) {
  FILE* const file = fopen(path, "r");
  check(file != NULL, path);
  for (char line[256]; fgets(line, sizeof line, file) != NULL;)
    if (strncmp(line, label, strlen(label)) == 0)
      report(row, atof(line + strlen(label)) / 1024, "MiB");
  fclose(file);
}

static void memory_rows(void) {
  shmem_barrier_all();
  report_memory("rss", "/proc/self/smaps_rollup", "Rss:");
  report_memory("pss", "/proc/self/smaps_rollup", "Pss:");
  report_memory("vsz", "/proc/self/status", "VmSize:");
  shmem_barrier_all();
}

static void barrier_row(void) {
  word = symmetric(256);
  agreed = symmetric(256);
  report("barrier_all", measure(barriers) * 1e6, "us");
  shmem_long_p(word, me + 1, (me + 1) % pes);
  shmem_barrier_all();
  check(*word == (me + pes - 1) % pes + 1, "barrier");
}

static void latency_rows(void) {
  reset(0);
  report("put8_quiet", measure(puts_with_quiet) * 1e6, "us");
  check(me != 1 || *word == sequence, "put");
  reset(0);
  report("pingpong_half_rtt", measure(ping_pongs) * 1e6 / 2, "us");
  check(me > 1 || *word == sequence, "ping-pong");
  reset(4242 + me);
  report("get8", measure(gets8) * 1e6, "us");
  reset(0);
  report("fetch_add", measure(fetch_adds) * 1e6, "us");
  check(me != 1 || *word == sequence, "fetch_add");
}

static void sum_rows(void) {
  sum_source = symmetric(kLargestSum * sizeof(double));
  for (int b = 0; b < 2; ++b) {
    sum_dest[b] = symmetric(kLargestSum * sizeof(double));
    sum_work[b] = symmetric((kLargestSum / 2 + 1 + SHMEM_REDUCE_MIN_WRKDATA_SIZE) * sizeof(double));
    psync[b] = symmetric(SHMEM_REDUCE_SYNC_SIZE * sizeof(long));
    for (int i = 0; i < SHMEM_REDUCE_SYNC_SIZE; ++i) psync[b][i] = SHMEM_SYNC_VALUE;
  }
  for (int large = 0; large < 2; ++large) {
    sum_count = large ? kLargestSum : 1;
    for (int i = 0; i < sum_count; ++i) sum_source[i] = i + me + 1 + large;
    report(large ? "sum_1M_doubles" : "sum_1_double", measure(sums) * 1e6, "us");
    for (int i = 0; i < sum_count; ++i)
      check(sum_dest[turn][i] == (double)pes * (i + large) + pes * (pes + 1) / 2, "sum");
  }
}

static void throughput_rows(void) {
  put_dest = symmetric(kLargestPut);
  put_source = malloc(kLargestPut);
  check(put_source != NULL, "malloc");
  for (int large = 0; large < 2; ++large) {
    put_bytes = large ? kLargestPut : 1 << 20;
    for (size_t i = 0; me < 2 && i < put_bytes / 8; ++i)
      ((unsigned long*)put_source)[i] = (i + 1 + large) * 0x9E3779B97F4A7C15ul;
    report(large ? "put_bw_64MiB" : "put_bw_1MiB", put_bytes / measure(large_puts) / 1e9, "GB/s");
    check(me != 1 || memcmp(put_dest, put_source, put_bytes) == 0, "a large put");
  }
  window = symmetric(kWindow * sizeof *window);
  reset(0);
  report("msg_rate", kWindow / measure(windows_of_puts) / 1e6, "Mmsg/s");
  for (int j = 0; me == 1 && j < kWindow; ++j) check(window[j] == sequence + j, "many puts");
  report("malloc_free", measure(allocations) * 1e6, "us");
  free(put_source);
}

int main(int argc, char** argv) {
  const char* const mode = argc > 1 ? argv[1] : "all";
  const int all = strcmp(mode, "all") == 0;
  const double start = now();
  shmem_init();
  const double init_seconds = now() - start;
  me = shmem_my_pe();
  pes = shmem_n_pes();
  if (pes < 2) {
    fprintf(stderr, "This benchmark needs 2 or more PEs\n");
    shmem_global_exit(2);
  }
  report("shmem_init", init_seconds * 1e3, "ms");
  if (strcmp(mode, "mem") == 0) memory_rows();
  if (all || strcmp(mode, "barrier") == 0) barrier_row();
  if (all) {
    latency_rows();
    sum_rows();
    throughput_rows();
  }
  shmem_finalize();
  return 0;
}
