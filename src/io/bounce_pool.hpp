#pragma once

#include <condition_variable>
#include <mutex>
#include <vector>

#include "io/memory.hpp"
#include "platform/units.hpp"

namespace oneside::io {

inline constexpr size_t kBounceBytes = 4 * MiB;

/// Owns memory that can be pinned. It takes pages only as they are touched, and a forked child
/// does not get it.
class BounceMemory {
 public:
  explicit BounceMemory(size_t bytes);
  BounceMemory(const BounceMemory&) = delete;
  BounceMemory& operator=(const BounceMemory&) = delete;
  ~BounceMemory();

  BounceBuffer whole() const { return whole_; }

 private:
  BounceBuffer mapped_;
  BounceBuffer whole_;  ///< Aligned for huge pages.
};

/// A fixed number of bounce buffers of kBounceBytes.
class BouncePool {
 public:
  explicit BouncePool(size_t count);

  class Lease {
   public:
    /// Waits for a free one.
    explicit Lease(BouncePool& pool);
    Lease(const Lease&) = delete;
    Lease& operator=(const Lease&) = delete;
    ~Lease();

    BounceBuffer bounce() const { return {begin_, kBounceBytes}; }

   private:
    BouncePool& pool_;
    char* begin_;
  };

 private:
  BounceMemory memory_;
  std::vector<char*> free_;  ///< The last one used goes out first, so most may never be touched.
  std::mutex mutex_;
  std::condition_variable returned_;
};

}  // namespace oneside::io
