#include "runtime/gpu/proxy_copy_queue.hpp"

#include <bit>

#include "oneside/primitives/processor.hpp"

namespace oneside {
namespace {

/// The driver sends a small copy to the GPU through the queue of kernels, and from this context
/// that waits out the program's time slice: 2.4 ms on an H100, for up to 24 KiB. It gives a copy of
/// two rows that lie apart to a copy engine, and writes a single word with no engine at all.
constexpr size_t kSmallCopyBytes = 64 * KiB;
constexpr size_t kRowsBytes = 512 * KiB;

}  // namespace

std::shared_ptr<CUctx_st> create_copy_context(const Device& device) {
  CUcontext context = nullptr;
#if CUDA_VERSION >= 13000
  const CUresult made = cuda().cuCtxCreate(&context, nullptr, CU_CTX_SCHED_YIELD, device.handle());
#else
  const CUresult made = cuda().cuCtxCreate(&context, CU_CTX_SCHED_YIELD, device.handle());
#endif
  if (made != CUDA_SUCCESS) return nullptr;
  // Most of a context's memory is for kernels.
  for (const CUlimit limit :
       {CU_LIMIT_STACK_SIZE, CU_LIMIT_PRINTF_FIFO_SIZE, CU_LIMIT_MALLOC_HEAP_SIZE}) {
    cuda().cuCtxSetLimit(limit, 0);
  }
  cuda().cuCtxPopCurrent(&context);
  return {context, cuda().cuCtxDestroy};
}

ProxyCopyQueue::ProxyCopyQueue(std::shared_ptr<CUctx_st> context, const RdmaFacts& facts)
    : context_(std::move(context)), facts_(facts) {
  const ContextScope scope(context_.get());
  stream_ = create_stream();
  rows_ = ProxyCopyQueue::allocate_pinned(kRowsBytes);
}

bool ProxyCopyQueue::is_on_gpu(const void* address) const {
  CUpointer_attribute which[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED};
  unsigned type = 0;
  unsigned managed = 0;
  void* results[] = {&type, &managed};
  cuda().cuPointerGetAttributes(2, which, results, device_address(address));
  return type == CU_MEMORYTYPE_DEVICE || managed != 0;
}

std::shared_ptr<char> ProxyCopyQueue::allocate_pinned(size_t bytes) {
  const ContextScope scope(context_.get());
  // The context outlives the memory.
  const auto both = std::make_shared<std::pair<std::shared_ptr<CUctx_st>, std::shared_ptr<void>>>(
      context_, allocate_pinned_zeros(bytes));
  return {both, static_cast<char*>(both->second.get())};
}

void ProxyCopyQueue::copy(char* to, const char* from, size_t bytes) const {
  check_cuda(cuda().cuMemcpyAsync(device_address(to), device_address(from), bytes, stream_.get()),
             "copy between the GPU and the network");
}

void ProxyCopyQueue::copy_from_gpu(char* pinned, const char* from, size_t bytes) {
  const ContextScope scope(context_.get());
  copy(pinned, from, bytes);
}

void ProxyCopyQueue::copy_to_gpu(char* to, const char* pinned, size_t bytes) {
  const ContextScope scope(context_.get());
  // Rows hold whole words, so that a kernel that waits for one never sees half of it.
  const unsigned width = 1U << std::countr_zero(address_of(to) | bytes | sizeof(uint64_t));
  if (bytes > kSmallCopyBytes || (bytes == width && width < 4)) return copy(to, pinned, bytes);
  const size_t paired = bytes - bytes % (2 * size_t{width});
  if (paired != 0) copy_as_two_rows(to, pinned, paired);
  if (paired == bytes) return;
  if (width >= 4) return write_word(to + paired, pinned + paired, width);
  copy_as_two_rows(to + paired - width, pinned + paired - width, 2 * size_t{width});
}

void ProxyCopyQueue::copy_as_two_rows(char* to, const char* from, size_t bytes) {
  const size_t row = bytes / 2;
  const size_t pitch = round_up(row + 1, 64);
  if (rows_used_ + 2 * pitch > kRowsBytes) finish();
  char* const apart = rows_.get() + std::exchange(rows_used_, rows_used_ + 2 * pitch);
  memcpy(apart, from, row);
  memcpy(apart + pitch, from + row, row);
  CUDA_MEMCPY2D rows{};
  rows.srcMemoryType = CU_MEMORYTYPE_HOST;
  rows.srcHost = apart;
  rows.srcPitch = pitch;
  rows.dstMemoryType = CU_MEMORYTYPE_DEVICE;
  rows.dstDevice = device_address(to);
  rows.dstPitch = rows.WidthInBytes = row;
  rows.Height = 2;
  // The driver may refuse a pitch, or rows in two of the heap's mappings.
  if (cuda().cuMemcpy2DAsync(&rows, stream_.get()) != CUDA_SUCCESS) copy(to, from, bytes);
}

void ProxyCopyQueue::write_word(char* to, const char* from, unsigned width) const {
  uint64_t value = 0;
  memcpy(&value, from, width);
  CUstreamBatchMemOpParams write = fenced_store(to, value, width);
  if (cuda().cuStreamBatchMemOp(stream_.get(), 1, &write, 0) != CUDA_SUCCESS) copy(to, from, width);
}

void ProxyCopyQueue::finish() {
  const ContextScope scope(context_.get());
  const RelaxedCapture relaxed;
  oneside::finish(stream_.get());
  rows_used_ = 0;
}

void ProxyCopyQueue::flush_nic_writes() {
  if (!facts_.needs_flush()) return;
  const ContextScope scope(context_.get());
  // The widest scope, since the kernels that read them are in another context than this.
  check_cuda(cuda().cuFlushGPUDirectRDMAWrites(CU_FLUSH_GPU_DIRECT_RDMA_WRITES_TARGET_CURRENT_CTX,
                                               CU_FLUSH_GPU_DIRECT_RDMA_WRITES_TO_ALL_DEVICES),
             "flush the NIC's or GDRCopy's writes to the GPU");
}

void ProxyCopyQueue::attach_thread() {
  cuda().cuCtxSetCurrent(context_.get());
  CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
  cuda().cuThreadExchangeStreamCaptureMode(&mode);
}

}  // namespace oneside
