#pragma once

#include <nvshmem.h>
#include <nvshmemx.h>
#include <stdio.h>
#include <stdlib.h>

/* Passes a number round the running job, prints "PE of N" if the right one came, and finalises. */
static inline void ring_and_finalize(void) {
  const int pe = nvshmem_my_pe();
  const int n_pes = nvshmem_n_pes();
  int* const box = (int*)nvshmem_malloc(sizeof(int));
  nvshmem_int_p(box, 100 + pe, (pe + 1) % n_pes);
  nvshmem_barrier_all();
  if (nvshmem_int_g(box, pe) != 100 + (pe + n_pes - 1) % n_pes) abort();
  printf("%d of %d\n", pe, n_pes);
  fflush(stdout);
  nvshmem_free(box);
  nvshmem_finalize();
}

static inline void init_with(unsigned flags, nvshmemx_init_attr_t* attributes) {
  if (nvshmemx_init_attr(flags, attributes) != 0) exit(1);
}

static inline void init_with_id(const nvshmemx_uniqueid_t* id, int pe, int n_pes) {
  nvshmemx_init_attr_t attributes = NVSHMEMX_INIT_ATTR_INITIALIZER;
  nvshmemx_set_attr_uniqueid_args(pe, n_pes, id, &attributes);
  init_with(NVSHMEMX_INIT_WITH_UNIQUEID, &attributes);
}
