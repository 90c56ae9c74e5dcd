/* What the programs that run as PEs share. It is C and C++. */
#pragma once

#include <shmem.h>
#include <stdio.h>

static inline void check_at(int holds, const char* file, int line, const char* function,
                            const char* text) {
  if (holds) return;
  fprintf(stderr, "%s:%d: in %s: false: %s\n", file, line, function, text);
  shmem_global_exit(1);
}

#define CHECK(condition) check_at(!!(condition), __FILE__, __LINE__, __func__, #condition)
