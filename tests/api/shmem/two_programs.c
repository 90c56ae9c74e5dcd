/* The tests build it twice. With SWAPPED the variables have the same size and another layout. */

#include "api/shmem/check.h"

static struct {
#ifdef SWAPPED
  long bystander, target;
#else
  long target, bystander;
#endif
} data;
static const long constant = 1;

int main(int argc, char** argv) {
  (void)argv;
  shmem_init();
  const int other = 1 - shmem_my_pe();
  const int symmetric = shmem_addr_accessible(&data.target, other);
  CHECK(shmem_addr_accessible(&constant, other) == symmetric);
  long* const target = symmetric || argc > 1 ? &data.target : shmem_malloc(sizeof(long));
  shmem_long_p(target, 42, other);
  shmem_barrier_all();
  CHECK(*target == 42 && data.bystander == 0);
  if (other == 1) puts(symmetric ? "symmetric" : "heap only");
  shmem_finalize();
  return 0;
}
