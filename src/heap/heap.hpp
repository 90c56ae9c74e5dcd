#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <mutex>
#include <optional>

#include "heap/arena.hpp"
#include "heap/range_allocator.hpp"

namespace oneside {

struct Allocation {
  char* address;
  size_t bytes;     ///< As asked for.
  uint64_t number;  ///< The job's first allocation is 1.
};

/// A symmetric heap that grows on demand and reuses what is freed. Every PE makes the same calls in
/// the same order; checking that is the caller's job. The queries are safe from any thread.
class Heap {
 public:
  /// `limit` is the most that it may grow to, or 0 for the arena's capacity.
  Heap(Arena& arena, size_t limit);

  /// Throws on all PEs or on none, and then nothing has changed. `bytes` is not 0.
  char* allocate(size_t bytes, size_t alignment);
  void free(const void* address);

  /// The allocation that starts at `address`; throws if none does.
  Allocation at(const void* address) const;
  /// The allocation that `address` lies in.
  std::optional<Allocation> find(const void* address) const;

  /// The bytes that have memory behind them.
  size_t size() const { return size_.load(std::memory_order_relaxed); }
  size_t capacity() const { return capacity_; }

 private:
  void grow(size_t bytes, size_t alignment);
  size_t footprint(size_t bytes) const { return round_up(bytes, arena_.layout().least_alignment); }

  Arena& arena_;
  size_t capacity_;
  std::atomic<size_t> size_ = 0;
  RangeAllocator room_;
  uint64_t allocations_made_ = 0;
  mutable std::mutex mutex_;
  std::map<const void*, Allocation> live_;
};

}  // namespace oneside
