/* NVSHMEM's API, from Oneside. Each of NVSHMEM's headers brings in all of it. */
#pragma once

#include "oneside/nvshmem/api.h"
