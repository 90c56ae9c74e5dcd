#include "api/nvshmem/harness/memory.hpp"

#include <cstdlib>
#include <cstring>
#include <stdexcept>

#include "platform/settings.hpp"

#if ONESIDE_WITH_CUDA
#include "api/nvshmem/harness/cuda_check.hpp"
#define ON_GPU(...) \
  if (on_gpu()) __VA_ARGS__
#else
#define ON_GPU(...)
#endif

namespace oneside::testing {

bool on_gpu() {
  static const bool gpu = !Settings::from_environment().cpu;
  return gpu;
}

void choose_gpu() {
  ON_GPU({
    const char* const rank = std::getenv("LOCAL_RANK");
    CUDA(cudaSetDevice(rank == nullptr ? 0 : std::atoi(rank)));
  });
}

void finish_kernels() {
  ON_GPU({
    CUDA(cudaGetLastError());
    CUDA(cudaDeviceSynchronize());
  });
}

Buffer allocate(Memory memory, size_t bytes) {
  void* address = nullptr;
  void (*release)(void*) = [](void*) {};
  switch (memory) {
    case Memory::symmetric:
      address = nvshmem_malloc(bytes);
      release = [](void* block) { nvshmem_free(block); };
      break;
    case Memory::pageable:
      address = std::malloc(bytes);
      release = std::free;
      break;
    case Memory::device:
      ON_GPU({
        CUDA(cudaMalloc(&address, bytes));
        release = [](void* block) { CUDA(cudaFree(block)); };
      });
      break;
    case Memory::pinned:
      ON_GPU({
        CUDA(cudaMallocHost(&address, bytes));
        release = [](void* block) { CUDA(cudaFreeHost(block)); };
      });
      break;
    default: break;
  }
  if (address == nullptr) throw std::runtime_error("the test's memory could not be allocated");
  return {static_cast<char*>(address), release};
}

void copy_now(void* dest, const void* source, size_t bytes) {
  ON_GPU({
    CUDA(cudaMemcpy(dest, source, bytes, cudaMemcpyDefault));
    CUDA(cudaStreamSynchronize(nullptr));
    return;
  });
  std::memcpy(dest, source, bytes);
}

Stream::Stream() {
  ON_GPU({
    cudaStream_t stream = nullptr;
    CUDA(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    stream_.reset(stream, cudaStreamDestroy);
  });
}

void Stream::copy(void* dest, const void* source, size_t bytes) const {
  ON_GPU({
    CUDA(cudaMemcpyAsync(dest, source, bytes, cudaMemcpyDefault, get()));
    return;
  });
  std::memcpy(dest, source, bytes);
}

void Stream::wait() const {
  ON_GPU({ CUDA(cudaStreamSynchronize(get())); });
}

void Stream::replay([[maybe_unused]] int times,
                    [[maybe_unused]] const std::function<void()>& enqueue) const {
  ON_GPU({
    cudaGraph_t graph = nullptr;
    cudaGraphExec_t executable = nullptr;
    CUDA(cudaStreamBeginCapture(get(), cudaStreamCaptureModeGlobal));
    enqueue();
    CUDA(cudaStreamEndCapture(get(), &graph));
    CUDA(cudaGraphInstantiateWithFlags(&executable, graph, 0));
    for (int i = 0; i < times; ++i) CUDA(cudaGraphLaunch(executable, get()));
    wait();
    CUDA(cudaGraphExecDestroy(executable));
    CUDA(cudaGraphDestroy(graph));
    return;
  });
  throw std::logic_error("graphs need a GPU");
}

}  // namespace oneside::testing
