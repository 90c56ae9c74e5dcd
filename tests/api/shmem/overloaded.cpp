// Calls every C++ overload with every type.

#define NAME(type, stem) shmem##stem
#define CTX_NAME(type, stem) shmem##stem
#include "api/shmem/walk/walk.h"
