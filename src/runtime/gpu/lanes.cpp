#include "runtime/gpu/lanes.hpp"

#include <cstring>

namespace oneside {

void* allocate_pinned_zeros(size_t bytes) {
  void* memory = nullptr;
  check_cuda(cuda().cuMemHostAlloc(&memory, bytes, CU_MEMHOSTALLOC_DEVICEMAP), "pin host memory");
  return std::memset(memory, 0, bytes);
}

OwnedStream create_stream() {
  int lowest = 0;
  int highest = 0;
  CUstream stream = nullptr;
  check_cuda(cuda().cuCtxGetStreamPriorityRange(&lowest, &highest), "create a stream");
  check_cuda(cuda().cuStreamCreateWithPriority(&stream, CU_STREAM_NON_BLOCKING, highest),
             "create a stream");
  return OwnedStream(stream);
}

Lanes::Lanes()
    : words_(static_cast<uint64_t*>(
          allocate_pinned_zeros(kMostLanes * kWordsApart * sizeof(uint64_t)))),
      streams_(kMostLanes) {
  for (size_t index = kMostLanes; index-- > 0;) idle_.push_back(index);
}

Lanes::Lease::Lease(Lanes& lanes) : lanes_(lanes) {
  std::unique_lock lock(lanes.mutex_);
  lanes.returned_.wait(lock, [&] { return !lanes.idle_.empty(); });
  index_ = lanes.idle_.back();
  if (!lanes.streams_[index_]) lanes.streams_[index_] = create_stream();
  lanes.idle_.pop_back();
}

Lanes::Lease::~Lease() {
  const std::lock_guard lock(lanes_.mutex_);
  lanes_.idle_.push_back(index_);
  lanes_.returned_.notify_one();
}

}  // namespace oneside
