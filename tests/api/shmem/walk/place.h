/* This PE's place in the team that the walk is using, and how the walk spells a call. */
#pragma once

#include <string.h>

#include "api/shmem/check.h"
#include "api/shmem/walk/types.h"

enum { MOST_PES = 8 };

static shmem_team_t team = SHMEM_TEAM_WORLD;
/* With SHMEM_CTX_INVALID the walk uses the forms that take no context. */
static shmem_ctx_t context = SHMEM_CTX_INVALID;
static int me;
static int npes;
static int next;
static int previous;

#define CALL(type, stem, ...)                                   \
  (context == SHMEM_CTX_INVALID ? NAME(type, stem)(__VA_ARGS__) \
                                : CTX_NAME(type, stem)(context, __VA_ARGS__))

/* It differs between PEs and between places, and fits every type. */
static int value_of(int pe, int place) { return 1 + pe * 15 + place % 15; }

static void settle(void) {
  shmem_ctx_quiet(context);
  shmem_barrier_all();
}
