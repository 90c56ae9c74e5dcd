/* What the programs that run as PEs share. It is C and C++. */
#pragma once

#include <shmem.h>
#include <stdio.h>
#include <stdlib.h>

static inline void check_at(int holds, const char* file, int line, const char* function,
                            const char* text) {
  if (holds) return;
  fprintf(stderr, "%s:%d: in %s: false: %s\n", file, line, function, text);
  shmem_global_exit(1);
}

#define CHECK(condition) check_at(!!(condition), __FILE__, __LINE__, __func__, #condition)

/* Whether the job's settings let this PE map `pe`. */
static inline int is_mapped(int pe) {
  const char* const size = getenv("ONESIDE_NETWORK") ? "1" : getenv("ONESIDE_ISLAND_SIZE");
  const char* const islands = getenv("TEST_ISLANDS"); /* A letter for each PE. */
  if (islands) return islands[pe] == islands[shmem_my_pe()];
  return !size || pe / atoi(size) == shmem_my_pe() / atoi(size);
}
