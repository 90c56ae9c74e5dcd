#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <vector>

#include "heap/arena.hpp"
#include "heap/range_allocator.hpp"

namespace oneside {

struct Allocation {
  char* address;
  size_t bytes;     ///< As asked for.
  uint64_t number;  ///< The job's first allocation is 1.
  size_t room;      ///< With the padding after it.
  bool freed = false;
};

/// A symmetric heap that grows on demand and reuses what is freed. Every PE makes the same calls in
/// the same order; checking that is the caller's job. The queries are safe from any thread.
class Heap {
 public:
  /// `limit` is the most that it may grow to, or 0 for the arena's capacity. While there is room,
  /// a `wary` heap leaves a gap after each allocation and is slow to reuse what is freed, so that a
  /// stray access falls in no other allocation.
  Heap(Arena& arena, size_t limit, bool wary = false);

  /// Has `callback(address, bytes)` see each new part before it is used. If that throws, on all PEs
  /// and only where the arena's commit() may be repeated, the heap does not grow.
  void on_growth(std::function<void(char*, size_t)> callback) { on_growth_ = std::move(callback); }

  /// Throws on all PEs or on none, and then nothing has changed. `bytes` is not 0.
  char* allocate(size_t bytes, size_t alignment);
  /// Gives the allocation at `address` that size where it is, and returns `address`. If there is no
  /// room for that, it is allocate(), and the caller frees the old one. Shrinking never fails.
  char* reallocate(const void* address, size_t bytes);
  void free(const void* address);

  /// The allocation that starts at `address`; throws if none does.
  Allocation at(const void* address) const;
  /// The allocation that `address` lies in.
  std::optional<Allocation> find(const void* address) const;
  /// The last that starts at or below `address`, counting the freed ones that a wary heap keeps.
  std::optional<Allocation> at_or_below(const void* address) const;
  /// Those not freed, from `first` on, in the order of their addresses.
  std::vector<Allocation> allocations(const void* first) const;
  /// How many are not freed. Not safe from any thread.
  size_t count() const { return known_.size() - quarantine_.size(); }

  /// The bytes that have memory behind them.
  size_t size() const { return size_.load(std::memory_order_relaxed); }
  size_t capacity() const { return capacity_; }

 private:
  template <class Place>
  char* with_any_gap(Place place);
  char* place(size_t bytes, size_t gap, size_t alignment);
  bool resize(const Allocation& old, size_t bytes, size_t gap);
  void release(const Allocation& allocation);
  void shrink_quarantine(size_t most_allocations);
  void grow(size_t needed);
  size_t footprint(size_t bytes, size_t gap) const;

  Arena& arena_;
  size_t capacity_;
  bool wary_;
  std::function<void(char*, size_t)> on_growth_;
  std::deque<Allocation> quarantine_;
  size_t quarantined_bytes_ = 0;
  std::atomic<size_t> size_ = 0;
  RangeAllocator room_;
  uint64_t allocations_made_ = 0;
  mutable std::mutex mutex_;
  std::map<const void*, Allocation> known_;
};

}  // namespace oneside
