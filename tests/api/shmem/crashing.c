/* Touches two pages of a large array, and dies in the way that its argument names. */

#include <signal.h>
#include <string.h>

#include "api/shmem/check.h"

static char huge[1 << 28];

static void mark(char* at, char last) {
  for (int i = 0; i < 16; ++i) at[i] = 'm';
  at[16] = last;
}

int main(int argc, char** argv) {
  CHECK(argc == 2);
  mark(&huge[sizeof huge / 4], '1');
  shmem_init();
  mark(&huge[sizeof huge / 2], '2');
  CHECK(shmem_malloc(sizeof huge) != NULL && shmem_addr_accessible(huge, 0));
  if (strcmp(argv[1], "SEGV") == 0) *(volatile char*)argv[2] = 1;
  if (strcmp(argv[1], "reset") == 0) signal(SIGABRT, SIG_DFL);
  abort();
}
