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

StreamPool::StreamPool()
    : slots_(std::static_pointer_cast<Slot>(allocate_pinned_zeros(kMostLanes * sizeof(Slot)))),
      streams_(kMostLanes) {
  for (size_t index = kMostLanes; index-- > 0;) idle_.push_back(index);
}

StreamPool::Lease::Lease(StreamPool& lanes) : streams_(lanes) {
  std::unique_lock lock(lanes.mutex_);
  lanes.returned_.wait(lock, [&] { return !lanes.idle_.empty(); });
  index_ = lanes.idle_.back();
  if (!lanes.streams_[index_]) lanes.streams_[index_] = create_stream();
  lanes.idle_.pop_back();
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
  const std::lock_guard lock(streams_.mutex_);
  streams_.idle_.push_back(index_);
  streams_.returned_.notify_one();
}

}  // namespace oneside
