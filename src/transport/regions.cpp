#include "transport/regions.hpp"

#include <algorithm>

namespace oneside::network {

const Extent* Regions::find(const void* address) const {
  const auto after = extents_.upper_bound(address);
  if (after == extents_.begin()) return nullptr;
  const Extent& extent = std::prev(after)->second;
  return extent.holds(address, 1) ? &extent : nullptr;
}

bool Regions::cover(const char* address, size_t bytes) const {
  for (const Extent* extent; (extent = find(address)) != nullptr;) {
    const size_t here = extent->begin + extent->bytes - address;
    if (bytes <= here) return true;
    address += here;
    bytes -= here;
  }
  return false;
}

std::optional<Extent> Regions::around(const char* address, size_t bytes) const {
  const Extent* const extent = find(address);
  return extent != nullptr && extent->holds(address, bytes) ? std::optional(*extent) : std::nullopt;
}

std::optional<Extent> Regions::block_around(const char* address, size_t bytes,
                                            size_t block_bytes) const {
  const Extent* const extent = find(address);
  if (extent == nullptr) return std::nullopt;
  const size_t start = (address - extent->begin) / block_bytes * block_bytes;
  const Extent block{extent->begin + start, std::min(block_bytes, extent->bytes - start)};
  return block.holds(address, bytes) ? std::optional(block) : std::nullopt;
}

}  // namespace oneside::network
