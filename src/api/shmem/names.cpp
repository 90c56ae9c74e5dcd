// The definition of every name in oneside/shmem/operations.h. The body goes under the profiling
// name, and the standard name is a weak alias that a profiler can replace.

#include "api/shmem/atomics.hpp"
#include "api/shmem/collectives.hpp"
#include "api/shmem/locks.hpp"
#include "api/shmem/memory.hpp"
#include "api/shmem/setup.hpp"
#include "api/shmem/teams.hpp"
#include "api/shmem/transfers.hpp"
#include "api/shmem/waits.hpp"
#include "oneside/shmem/operations.h"

namespace oneside {
ONESIDE_ELEMENT(oneside_complexf, c32);
ONESIDE_ELEMENT(oneside_complexd, c64);
}  // namespace oneside

// Hints and work arrays have no use here.
#pragma GCC diagnostic ignored "-Wunused-parameter"

#define ONESIDE_SHMEM_CALL(R, prefix, type, stem, parameters, ...)     \
  R p##prefix##type##stem parameters {                                 \
    [[maybe_unused]] constexpr const char* call = #prefix #type #stem; \
    return static_cast<R>(oneside::openshmem::__VA_ARGS__);            \
  }                                                                    \
  [[gnu::weak, gnu::alias("p" #prefix #type #stem)]] R prefix##type##stem parameters;

extern "C" {
ONESIDE_SHMEM_CALLS
ONESIDE_SHMEM_LONG_CALLS
ONESIDE_SHMEM_PLAIN(void, shmem_global_exit, (int status), exit_job(call, status))
}
