/* The deprecated place of shmem.h. */
#pragma once

#include "../shmem.h"
