#pragma once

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

}  // namespace oneside::io
