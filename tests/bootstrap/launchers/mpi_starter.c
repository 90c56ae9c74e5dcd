/* An MPI program. Its argument says how it starts Oneside:
 *   world     from MPI_COMM_WORLD
 *   halves    the odd and the even ranks form a job each, numbered backwards
 *   id        from a unique id that every rank makes and rank 0 broadcasts
 *   absent    from MPI_COMM_WORLD, but rank 1 never does
 *   before    plain init, and MPI_Init after it
 *   after     MPI_Init, and plain init after it
 *   implicit  plain init, which is to start MPI */

#include <mpi.h>
#include <string.h>
#include <unistd.h>

#include "bootstrap/launchers/ring.h"

static void init_with_communicator(MPI_Comm communicator) {
  nvshmemx_init_attr_t attributes;
  memset(&attributes, 0xa5, sizeof attributes); /* Programs leave the rest uninitialised. */
  attributes.mpi_comm = &communicator;
  init_with(NVSHMEMX_INIT_WITH_MPI_COMM, &attributes);
  int rank = 0;
  MPI_Comm_rank(communicator, &rank);
  if (rank != nvshmem_my_pe()) abort();
}

int main(int argc, char** argv) {
  const char* const mode = argv[argc - 1];
  const int implicit = strcmp(mode, "implicit") == 0;
  if (implicit || strcmp(mode, "before") == 0) nvshmem_init();
  if (!implicit) MPI_Init(NULL, NULL);
  int rank = 0;
  int size = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);

  if (strcmp(mode, "after") == 0) {
    nvshmem_init();
  } else if (strcmp(mode, "absent") == 0 && rank == 1) {
    sleep(500);
  } else if (strcmp(mode, "world") == 0 || strcmp(mode, "absent") == 0) {
    init_with_communicator(MPI_COMM_WORLD);
  } else if (strcmp(mode, "halves") == 0) {
    MPI_Comm half;
    MPI_Comm_split(MPI_COMM_WORLD, rank % 2, -rank, &half);
    init_with_communicator(half);
    MPI_Comm_free(&half);
  } else if (strcmp(mode, "id") == 0) {
    nvshmemx_uniqueid_t id = NVSHMEMX_UNIQUEID_INITIALIZER;
    nvshmemx_get_uniqueid(&id);
    MPI_Bcast(&id, sizeof id, MPI_BYTE, 0, MPI_COMM_WORLD);
    init_with_id(&id, rank, size);
  }
  ring_and_finalize();
  MPI_Barrier(MPI_COMM_WORLD);
  return implicit ? 0 : MPI_Finalize();
}
