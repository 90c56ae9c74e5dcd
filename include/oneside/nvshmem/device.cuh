#pragma once

// The API's device side. The host pass of nvcc sees only the enrolment, so a program never defines
// an nvshmem_* name for the host.

#include "oneside/nvshmem/operations.h"
#include "oneside/nvshmem/setup.h"
#include "oneside/primitives/device_state.hpp"

#ifndef __CUDACC_RTC__
namespace oneside {
namespace {

/// Has the library fill this translation unit's DeviceState for as long as the unit is loaded.
struct EnrolledUnit {
  EnrolledUnit() { oneside_enrol_module(find_state); }
  ~EnrolledUnit() { oneside_withdraw_module(find_state); }

  static void* find_state() {
    void* address = nullptr;
    if (cudaGetSymbolAddress(&address, oneside_device_state) == cudaSuccess) return address;
    cudaGetLastError();  // The failure is not the program's.
    return nullptr;
  }
} const this_unit;

}  // namespace
}  // namespace oneside
#endif

#ifdef __CUDA_ARCH__
#include "oneside/nvshmem/device_calls.cuh"
#include "oneside/nvshmem/typed.hpp"

#define ONESIDE_DEFINE(where, R, name, parameters, call, Group) \
  extern "C" where __forceinline__ R name parameters {          \
    const Group form{};                                         \
    return call;                                                \
  }
#define ONESIDE_PLAIN(R, name, parameters, call) \
  ONESIDE_DEFINE(__host__ __device__, R, name, parameters, call, Thread)
#define ONESIDE_GROUP(R, name, parameters, call, Group) \
  ONESIDE_DEFINE(__device__, R, name, parameters, call, Group)
#define ONESIDE_STREAM(R, name, parameters, call)

// With C linkage these are the global functions. Inside the namespace, a program's own `put` or
// `Block` cannot get in the way.
namespace oneside::nvshmem {
ONESIDE_NVSHMEM_OPERATIONS
}

#undef ONESIDE_DEFINE
#undef ONESIDE_PLAIN
#undef ONESIDE_GROUP
#undef ONESIDE_STREAM
#endif
