#pragma once

#include <cuda.h>
#include <cuda_runtime.h>
#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>

namespace oneside::testing {

/// Ends the PE unless `status`, from the runtime or the driver, is success.
inline void check_cuda(int status, const char* call) {
  if (status == 0) return;
  std::fprintf(stderr, "%s failed: %s (%d)\n", call,
               cudaGetErrorString(static_cast<cudaError_t>(status)), status);
  std::exit(1);
}

/// Looked up at run time, so that the tests start on a node with no driver.
inline void* driver_function(const char* name) {
  static void* const driver = ::dlopen("libcuda.so.1", RTLD_NOW);
  return ::dlsym(driver, name);
}

}  // namespace oneside::testing

#define CUDA(call) ::oneside::testing::check_cuda(call, #call)

// Two steps, since cuda.h renames many functions with macros.
#define DRIVER(function, ...) DRIVER_RENAMED(function, __VA_ARGS__)
#define DRIVER_RENAMED(function, ...)                                                              \
  ::oneside::testing::check_cuda(reinterpret_cast<decltype(&function)>(                            \
                                     ::oneside::testing::driver_function(#function))(__VA_ARGS__), \
                                 #function)
