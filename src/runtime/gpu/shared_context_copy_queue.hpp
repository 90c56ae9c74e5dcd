#pragma once

#include <future>

#include "runtime/gpu/gpu_engine.hpp"
#include "runtime/gpu/proxy_copy_queue.hpp"

namespace oneside {

/// The proxy's copies where it has to share the program's CUDA context.
///
/// There, a call into the driver blocks while the program is in cudaMemcpy, cudaFree or a lazy
/// module load, which may be waiting for a kernel that waits for the proxy. So other threads make
/// the calls, and only ones that do no harm by coming late. Meanwhile the copy is on offer to the
/// threads that wait in Oneside. A write that no kernel takes falls to a stream's stores of single
/// words, which need no SM and which only the module load blocks.
///
/// Each copy is done on return.
class SharedContextCopyQueue final : public ProxyCopyQueue {
 public:
  SharedContextCopyQueue(const GpuEngine& gpu, const RdmaFacts& facts);

  void copy_from_gpu(char* to, const char* from, size_t bytes) override;
  void copy_to_gpu(char* to, const char* from, size_t bytes) override;
  void finish() override {}

 private:
  /// A stream, and one call at a time that uses it from another thread.
  class DriverCall {
   public:
    explicit DriverCall(const Device& device) : device_(device), stream_(create_stream()) {}
    ~DriverCall();
    /// Throws what the last call threw.
    bool is_idle();
    /// It is idle again once the stream has done what `enqueue` gives it.
    void start(std::function<void(CUstream)> enqueue);
    CUstream stream() const { return stream_.get(); }

   private:
    const Device& device_;
    OwnedStream stream_;
    std::future<void> call_;
  };

  const char* read_words(const char* from, size_t bytes);
  bool write_by_kernel(char* to, const char* from, size_t bytes);
  void store_words(char* to, const char* from, size_t bytes);
  void post(char* to, const char* from, size_t bytes);
  bool withdraw();

  const GpuEngine& gpu_;
  CopyOffer& offer_;
  uint32_t number_ = 0;
  // Pinned. Each is only ever touched by the kernels or by the copy engine, however late.
  std::shared_ptr<char> for_kernels_;
  std::shared_ptr<char> for_engine_;
  DriverCall launches_;
  DriverCall reads_;
  DriverCall stores_;
};

}  // namespace oneside
