#pragma once

#include <future>
#include <mutex>

#include "runtime/gpu/gpu_copier.hpp"
#include "runtime/gpu/gpu_engine.hpp"

namespace oneside {

/// The proxy's copies where it has to share the program's CUDA context.
///
/// There, a call that enqueues a copy or a kernel blocks while the program is in cudaMemcpy or
/// cudaFree, which may be waiting for a kernel that waits for the proxy. So another thread makes
/// those calls, and only ones that do no harm by coming late. Meanwhile the copy is on offer to the
/// threads that wait in Oneside. A stream's stores of single words never block, and are the last
/// resort for writes.
///
/// Each copy is done on return. Any thread may call.
class SharedContextCopies {
 public:
  explicit SharedContextCopies(const GpuEngine& gpu);
  ~SharedContextCopies();

  void read(char* to, const char* from, size_t bytes);
  void write(char* to, const char* from, size_t bytes);

 private:
  const char* read_words(const char* from, size_t bytes);
  void write_words(char* to, const char* from, size_t bytes);
  void store_words(char* to, const char* from, size_t bytes, unsigned width);
  bool write_by_kernel(char* to, const char* from, size_t bytes, Deadline deadline);
  bool driver_is_free();
  void call_driver(std::function<void()> call);
  void post(char* to, const char* from, size_t bytes);
  bool withdraw();

  const GpuEngine& gpu_;
  CopyOffer& offer_;
  uint32_t number_ = 0;
  // Pinned. Each is only ever touched by the kernels or by the copy engine, however late.
  std::shared_ptr<char> for_kernels_;
  std::shared_ptr<char> for_engine_;
  // Apart, so that neither waits behind a kernel that finds no room.
  OwnedStream launches_;
  OwnedStream reads_;
  OwnedStream stores_;
  std::future<void> driver_call_;
  std::mutex mutex_;
};

/// A Copier that makes those. Several may share them.
class SharedContextCopier final : public GpuCopier {
 public:
  SharedContextCopier(std::shared_ptr<SharedContextCopies> copies, const Device& device)
      : GpuCopier({device.context(), [](CUcontext) {}}, device), copies_(std::move(copies)) {}

  void copy_to_gpu(char* to, const char* pinned, size_t bytes) override {
    copies_->write(to, pinned, bytes);
  }
  void copy_from_gpu(char* pinned, const char* from, size_t bytes) override {
    copies_->read(pinned, from, bytes);
  }
  void finish() override {}

 private:
  std::shared_ptr<SharedContextCopies> copies_;
};

}  // namespace oneside
