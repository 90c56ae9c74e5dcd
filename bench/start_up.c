/* What starting costs one PE. It prints a line of figures for compare.py: when it entered and left
 * init, the processor time that took, and its memory, descriptors and sockets after a first
 * allocation and barrier. With an argument it then puts to every PE, and prints those three again.
 */

#include <dirent.h>
#include <nvshmem.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

static double milliseconds(clockid_t clock) {
  struct timespec time;
  clock_gettime(clock, &time);
  return (double)time.tv_sec * 1e3 + (double)time.tv_nsec / 1e6;
}

static long figure_in(const char* path, const char* label) {
  FILE* const file = fopen(path, "r");
  if (file == NULL) abort();
  long figure = 0;
  for (char line[256]; fgets(line, sizeof line, file) != NULL;) {
    if (strncmp(line, label, strlen(label)) == 0) figure = atol(line + strlen(label));
  }
  fclose(file);
  return figure;
}

/* Its share of all that is not a file's contents, and its page tables, in KiB. */
static long memory(void) {
  return figure_in("/proc/self/smaps_rollup", "Pss_Anon:") +
         figure_in("/proc/self/smaps_rollup", "Pss_Shmem:") +
         figure_in("/proc/self/status", "VmPTE:");
}

static void print_usage(void) {
  const long kib = memory();
  DIR* const directory = opendir("/proc/self/fd");
  if (directory == NULL) abort();
  int descriptors = -3; /* ".", ".." and the directory itself. */
  int sockets = 0;
  for (const struct dirent* entry; (entry = readdir(directory)) != NULL; ++descriptors) {
    struct stat facts;
    if (atoi(entry->d_name) > 2 && fstat(atoi(entry->d_name), &facts) == 0)
      sockets += S_ISSOCK(facts.st_mode);
  }
  closedir(directory);
  printf(" %ld %d %d", kib, descriptors, sockets);
}

int main(int argc, char** argv) {
  (void)argv;
  const double entered = milliseconds(CLOCK_REALTIME);
  const double used_before = milliseconds(CLOCK_PROCESS_CPUTIME_ID);
  nvshmem_init();
  const double used = milliseconds(CLOCK_PROCESS_CPUTIME_ID) - used_before;
  const double left = milliseconds(CLOCK_REALTIME);

  int* const word = (int*)nvshmem_malloc(sizeof(int));
  nvshmem_barrier_all();
  printf("%.1f %.1f %.1f", entered, left, used);
  print_usage();
  if (argc > 1) {
    nvshmem_barrier_all();
    for (int pe = 0; pe < nvshmem_n_pes(); ++pe) nvshmem_int_p(word, 1, pe);
    nvshmem_barrier_all();
    print_usage();
  }
  printf("\n");
  fflush(stdout);
  nvshmem_finalize();
  return 0;
}
