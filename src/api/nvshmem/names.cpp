// The host's definition of every name in oneside/nvshmem/operations.h.

#include <nvshmem.h>

#include "api/nvshmem/calls.hpp"
#include "oneside/nvshmem/typed.hpp"

#define ONESIDE_DEFINE(on_stream, handle, R, name, parameters, ...) \
  R name parameters {                                               \
    const oneside::Call form{#name, on_stream, handle};             \
    return static_cast<R>(oneside::nvshmem::__VA_ARGS__);           \
  }
#define ONESIDE_PLAIN(...) ONESIDE_DEFINE(false, nullptr, __VA_ARGS__)
#define ONESIDE_STREAM(...) ONESIDE_DEFINE(true, stream, __VA_ARGS__)
#define ONESIDE_GROUP(...)

ONESIDE_NVSHMEM_OPERATIONS
