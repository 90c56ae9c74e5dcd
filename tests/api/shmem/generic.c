/* Calls every C11 generic name with every type. */

#define NAME(type, stem) shmem##stem
#define CTX_NAME(type, stem) shmem##stem
#include "api/shmem/walk/walk.h"
