#pragma once

#include <unordered_map>

#include "heap/range_allocator.hpp"
#include "transport/rdma/rails.hpp"

namespace oneside::network {

/// Registered host memory, lent to bytes on their way between a NIC and memory that is not.
class BounceBuffers {
 public:
  static constexpr size_t kBytes = 4 * MiB;
  /// Longer transfers are cut in such pieces, so that the copies and the wire overlap.
  static constexpr size_t kPieceBytes = 128 * KiB;

  struct Release {
    BounceBuffers* owner;
    size_t* lent_for_peer;
    size_t bytes;
    void operator()(const char* buffer) const;
  };
  /// It must go before its BounceBuffers does.
  using Lease = std::unique_ptr<char, Release>;

  /// Throws if the NICs refuse the memory.
  BounceBuffers(const Rails& rails, Nic::Access access);

  /// Null if there is no room now. One peer gets at most half, so that it holds up no other.
  Lease try_take(int pe, size_t bytes);
  const Rails::Region& region() const { return *region_; }

 private:
  Mapping memory_;
  std::shared_ptr<Rails::Region> region_;
  RangeAllocator room_;
  std::unordered_map<int, size_t> lent_;
};

}  // namespace oneside::network
