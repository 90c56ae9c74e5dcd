/* The standard requires this header for extensions. Oneside has none. */
#pragma once

#include "shmem.h"
