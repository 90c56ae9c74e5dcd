#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <vector>

namespace oneside {

/// Lends equal buffers out of memory that the caller owns. Any thread may use it. The buffer that
/// came back last goes out first, so under a light load most are never touched.
class BufferPool {
 public:
  struct Release {
    BufferPool* pool;
    void operator()(char* buffer) const { pool->release(buffer); }
  };
  /// Gives its buffer back when it goes, which must be before the pool does.
  using Lease = std::unique_ptr<char, Release>;

  BufferPool(char* memory, size_t count, size_t buffer_bytes) : count_(count) {
    while (count-- > 0) free_.push_back(memory + count * buffer_bytes);
  }

  /// Waits for a free buffer.
  Lease acquire() {
    std::unique_lock lock(mutex_);
    released_.wait(lock, [&] { return !free_.empty(); });
    return take_last();
  }

  /// Null if none is free.
  Lease try_acquire() {
    const std::lock_guard lock(mutex_);
    return free_.empty() ? Lease() : take_last();
  }

  /// Whether it has buffers, and all of them are out.
  bool is_exhausted() const {
    const std::lock_guard lock(mutex_);
    return count_ != 0 && free_.empty();
  }

 private:
  Lease take_last() {
    Lease lease(free_.back(), {this});
    free_.pop_back();
    return lease;
  }

  void release(char* buffer) {
    const std::lock_guard lock(mutex_);
    free_.push_back(buffer);
    released_.notify_one();
  }

  const size_t count_;
  std::vector<char*> free_;
  mutable std::mutex mutex_;
  std::condition_variable released_;
};

}  // namespace oneside
