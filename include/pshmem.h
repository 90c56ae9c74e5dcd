/* OpenSHMEM's profiling interface: every call again, under its name with a `p` in front. */
#pragma once

#include "shmem.h"

#pragma GCC visibility push(default)
#ifdef __cplusplus
extern "C" {
#endif

#define ONESIDE_SHMEM_CALL(R, prefix, type, stem, parameters, ...) \
  R p##prefix##type##stem parameters;
ONESIDE_SHMEM_CALLS
ONESIDE_SHMEM_LONG_CALLS
#undef ONESIDE_SHMEM_CALL

void pshmem_global_exit(int status) __attribute__((__noreturn__));

#ifdef __cplusplus
}
#endif
#pragma GCC visibility pop
