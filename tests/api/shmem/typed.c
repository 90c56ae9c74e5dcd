/* Calls every typed and sized name. */

#define NAME(type, stem) shmem##type##stem
#define CTX_NAME(type, stem) shmem_ctx##type##stem
#define WALKS_SIZED_NAMES
#include "api/shmem/walk/walk.h"
