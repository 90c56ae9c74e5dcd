#pragma once

#include "runtime/gpu/device.hpp"
#include "runtime/gpu/stream_pool.hpp"
#include "topology/gpus.hpp"
#include "transport/gpu_copy_queue.hpp"

namespace oneside {

/// A second CUDA context on the job's GPU, which runs no kernel. In the program's own, a copy waits
/// for as long as another thread is in cudaFree, cudaMemcpy or a lazy module load, or a few streams
/// have copies queued behind a kernel; and that kernel may be waiting for the copy. The heap's
/// memory belongs to no context, so from here copies of it get through.
///
/// Null if the GPU has no room for one, or allows none, as in EXCLUSIVE_PROCESS mode.
std::shared_ptr<CUctx_st> create_copy_context(const Device& device);

/// A stream in that context.
class ProxyCopyQueue : public network::GpuCopyQueue {
 public:
  ProxyCopyQueue(std::shared_ptr<CUctx_st> context, const RdmaFacts& facts);

  bool is_on_gpu(const void* address) const override;
  std::shared_ptr<char> allocate_pinned(size_t bytes) override;
  void copy_to_gpu(char* to, const char* pinned, size_t bytes) override;
  void copy_from_gpu(char* pinned, const char* from, size_t bytes) override;
  void finish() override;
  void flush_nic_writes() override;
  void attach_thread() override;

 private:
  void copy(char* to, const char* from, size_t bytes) const;
  void copy_as_two_rows(char* to, const char* from, size_t bytes);
  void write_word(char* to, const char* from, unsigned width) const;

  std::shared_ptr<CUctx_st> context_;
  RdmaFacts facts_;
  OwnedStream stream_;
  std::shared_ptr<char> rows_;
  size_t rows_used_ = 0;
};

}  // namespace oneside
