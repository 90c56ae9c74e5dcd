// The host's definition of every name in oneside/nvshmem/operations.h.

#include <nvshmem.h>

#include "api/nvshmem/calls.hpp"
#include "oneside/nvshmem/typed.hpp"

#define ONESIDE_DEFINE(R, name, parameters, call, ...) \
  extern "C" R name parameters {                       \
    const Call form{#name, __VA_ARGS__};               \
    return call;                                       \
  }
#define ONESIDE_PLAIN(R, name, parameters, call) ONESIDE_DEFINE(R, name, parameters, call, false)
#define ONESIDE_STREAM(R, name, parameters, call) \
  ONESIDE_DEFINE(R, name, parameters, call, true, stream)
#define ONESIDE_GROUP(R, name, parameters, call, Group)

namespace oneside::nvshmem {
ONESIDE_NVSHMEM_OPERATIONS
}
