// What the CUDA examples share.
#pragma once

#include <nvshmem.h>
#include <nvshmemx.h>

#include <cstdio>
#include <cstdlib>
#include <vector>

#define CHECK(call) check_cuda(call, #call)

inline void check_cuda(cudaError_t error, const char* call) {
  if (error == cudaSuccess) return;
  std::fprintf(stderr, "%s failed: %s\n", call, cudaGetErrorString(error));
  std::exit(1);
}

/// Joins the job and gives this PE a GPU.
inline void init_on_gpu() {
  int gpus = 0;
  if (const cudaError_t error = cudaGetDeviceCount(&gpus); error != cudaSuccess) {
    std::fprintf(stderr, "This example needs a GPU (%s); jacobi_cpu and ring_cpu do not.\n",
                 cudaGetErrorString(error));
    std::exit(1);
  }
  // Oneside takes either order. NVSHMEM lets PEs share a GPU only if they chose it before init.
  if (const char* rank = std::getenv("OMPI_COMM_WORLD_LOCAL_RANK")) {
    CHECK(cudaSetDevice(std::atoi(rank) % gpus));
    nvshmem_init();
  } else {
    nvshmem_init();
    CHECK(cudaSetDevice(nvshmem_team_my_pe(NVSHMEMX_TEAM_NODE) % gpus));
  }
}

/// `count` zeroed elements at the same place in every PE's heap, or null on every PE.
template <class T>
T* symmetric(size_t count) {
  return static_cast<T*>(nvshmem_calloc(count, sizeof(T)));
}

template <class T>
void upload(T* to, const std::vector<T>& from, cudaStream_t stream) {
  CHECK(cudaMemcpyAsync(to, from.data(), from.size() * sizeof(T), cudaMemcpyDefault, stream));
  CHECK(cudaStreamSynchronize(stream));
}

template <class T>
std::vector<T> download(const T* from, size_t count, cudaStream_t stream) {
  CHECK(cudaGetLastError());
  std::vector<T> to(count);
  CHECK(cudaMemcpyAsync(to.data(), from, count * sizeof(T), cudaMemcpyDefault, stream));
  CHECK(cudaStreamSynchronize(stream));
  return to;
}
