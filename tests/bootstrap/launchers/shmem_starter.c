/* Starts Oneside from an OpenSHMEM job, of whichever library comes first on the link line. */

#include "bootstrap/launchers/ring.h"

void shmem_init(void);
int shmem_my_pe(void);
void shmem_finalize(void);

int main(void) {
  shmem_init();
  nvshmemx_init_attr_t attributes = NVSHMEMX_INIT_ATTR_INITIALIZER;
  init_with(NVSHMEMX_INIT_WITH_SHMEM, &attributes);
  if (nvshmem_my_pe() != shmem_my_pe()) abort();
  ring_and_finalize();
  shmem_finalize();
  return 0;
}
