#include "runtime/gpu/stream_pool.hpp"

#include <chrono>
#include <cstring>

#include "oneside/primitives/memory.hpp"

namespace oneside {

std::shared_ptr<void> allocate_pinned_zeros(size_t bytes) {
  void* memory = nullptr;
  check_cuda(cuda().cuMemHostAlloc(&memory, bytes, CU_MEMHOSTALLOC_DEVICEMAP), "pin host memory");
  return own(std::memset(memory, 0, bytes), cuda().cuMemFreeHost);
}

OwnedStream create_stream() {
  int lowest = 0;
  int highest = 0;
  CUstream stream = nullptr;
  check_cuda(cuda().cuCtxGetStreamPriorityRange(&lowest, &highest), "create a stream");
  check_cuda(cuda().cuStreamCreateWithPriority(&stream, CU_STREAM_NON_BLOCKING, highest),
             "create a stream");
  return own(stream, cuda().cuStreamDestroy);
}

CUstreamBatchMemOpParams fenced_store(void* word, uint64_t value, unsigned width) {
  CUstreamBatchMemOpParams write{};
  write.operation = width == 8 ? CU_STREAM_MEM_OP_WRITE_VALUE_64 : CU_STREAM_MEM_OP_WRITE_VALUE_32;
  write.writeValue.address = device_address(word);
  write.writeValue.value64 = value;
  return write;
}

void finish(CUstream stream) {
  check_cuda(cuda().cuStreamSynchronize(stream), "finish the call on the GPU");
}

StreamPool::StreamPool(const std::shared_ptr<void>& pinned)
    : slots_(std::static_pointer_cast<Slot>(pinned)), streams_(kMostStreams) {
  for (size_t index = kMostStreams; index-- > 0;) idle_.push_back(index);
}

StreamPool::Lease::Lease(StreamPool& pool) : pool_(pool) {
  std::unique_lock lock(pool.mutex_);
  pool.returned_.wait(lock, [&] { return !pool.idle_.empty(); });
  index_ = pool.idle_.back();
  if (!pool.streams_[index_]) pool.streams_[index_] = create_stream();
  pool.idle_.pop_back();
}

uint32_t* StreamPool::Lease::arm() const {
  store(slot().done, uint32_t{0});
  return &slot().done;
}

void StreamPool::Lease::await() const {
  // A long wait goes to the driver, which can sleep and which knows of failures.
  const auto patience = std::chrono::steady_clock::now() + std::chrono::microseconds(200);
  while (load(slot().done) == 0) {
    if (std::chrono::steady_clock::now() > patience) return finish(stream());
  }
}

StreamPool::Lease::~Lease() {
  const std::lock_guard lock(pool_.mutex_);
  pool_.idle_.push_back(index_);
  pool_.returned_.notify_one();
}

}  // namespace oneside
