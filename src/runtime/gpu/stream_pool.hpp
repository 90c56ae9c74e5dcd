#pragma once

#include <condition_variable>
#include <cstdint>
#include <memory>
#include <mutex>
#include <vector>

#include "platform/cuda_driver.hpp"

namespace oneside {

/// Zeros in host memory, which kernels reach at the same address.
std::shared_ptr<void> allocate_pinned_zeros(size_t bytes);

using OwnedStream = std::shared_ptr<CUstream_st>;

/// A stream that waits for no other, with the highest priority.
OwnedStream create_stream();

/// Has `stream` store a word of 4 or 8 bytes, after a system-wide fence for all that it did before.
CUstreamBatchMemOpParams fenced_store(void* word, uint64_t value, unsigned width);

/// Waits for all of `stream`, and throws if any of it failed.
void finish(CUstream stream);

/// Streams for host calls that block. Each call has one to itself, so a thread's put never queues
/// behind another thread's barrier. Streams share a few hardware queues, so they are made only as
/// threads need them.
class StreamPool {
  struct alignas(64) Slot {
    uint64_t word;
    uint32_t done;
  };

 public:
  class Lease {
   public:
    explicit Lease(StreamPool& pool);
    Lease(const Lease&) = delete;
    Lease& operator=(const Lease&) = delete;
    ~Lease();

    CUstream stream() const { return pool_.streams_[index_].get(); }
    /// A pinned word for results.
    uint64_t& word() const { return slot().word; }
    /// A pinned word, cleared, for the stream's last operation to set.
    uint32_t* arm() const;
    /// Waits for that. Watching the word is microseconds quicker than asking the driver.
    void await() const;

   private:
    Slot& slot() const { return pool_.slots_.get()[index_]; }

    StreamPool& pool_;
    size_t index_;
  };

  static constexpr size_t kMostStreams = 256;
  static constexpr size_t kPinnedBytes = kMostStreams * sizeof(Slot);

  explicit StreamPool(const std::shared_ptr<void>& pinned);

 private:
  std::shared_ptr<Slot> slots_;
  std::vector<OwnedStream> streams_;
  std::vector<size_t> idle_;
  std::mutex mutex_;
  std::condition_variable returned_;
};

}  // namespace oneside
