#pragma once

#include <map>
#include <optional>

#include "oneside/primitives/processor.hpp"

namespace oneside::network {

struct Extent {
  char* begin = nullptr;
  size_t bytes = 0;

  bool holds(const void* address, size_t count) const {
    const size_t offset = address_of(address) - address_of(begin);
    return offset < bytes && count <= bytes - offset;
  }
};

/// Pieces of memory that do not overlap, each of them mapped as one.
class Regions {
 public:
  void add(Extent extent) { extents_.emplace(extent.begin, extent); }
  void remove(const void* begin) { extents_.erase(begin); }

  /// Whether every one of the bytes is in some region.
  bool cover(const char* address, size_t bytes) const;

  /// The region that holds all the bytes.
  std::optional<Extent> around(const char* address, size_t bytes) const;
  /// Taking each region as cut into blocks of `block_bytes`, the block that holds all the bytes.
  std::optional<Extent> block_around(const char* address, size_t bytes, size_t block_bytes) const;

 private:
  const Extent* find(const void* address) const;

  std::map<const void*, Extent> extents_;
};

}  // namespace oneside::network
