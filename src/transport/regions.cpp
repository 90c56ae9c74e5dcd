#include "transport/regions.hpp"

#include <algorithm>

namespace oneside::network {

std::optional<SegmentOffset> Segments::offset_of(const void* address) const {
  for (int segment = 0; segment < kSegments; ++segment) {
    const Extent& extent = extents_[segment];
    if (!extent.holds(address, 1)) continue;
    return segment_offset(static_cast<Segment>(segment),
                          address_of(address) - address_of(extent.begin));
  }
  return std::nullopt;
}

char* Segments::address_at(SegmentOffset offset) const {
  const uint64_t segment = offset >> kOffsetBits;
  const uint64_t within = offset % (uint64_t{1} << kOffsetBits);
  if (segment >= kSegments || within >= extents_[segment].bytes) return nullptr;
  return extents_[segment].begin + within;
}

Extent Regions::remove(const void* begin) {
  const auto node = extents_.extract(begin);
  return node ? node.mapped() : Extent{};
}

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
