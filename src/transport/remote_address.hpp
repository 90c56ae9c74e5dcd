#pragma once

#include "oneside/primitives/processor.hpp"

// Memory of a PE that is not mapped has an address here all the same, so that the layers above find
// it, offset it and pass it on as they do a mapped PE's. No processor can follow one.

namespace oneside::network {

/// The kinds of symmetric memory.
enum class Segment : uint8_t { heap, teams, statics, notes };
inline constexpr int kSegments = 4;

/// A segment and an offset in it, as one number. It means the same on every PE.
using SegmentOffset = uint64_t;

inline constexpr int kOffsetBits = 44;
inline constexpr int kSegmentOffsetBits = 48;

constexpr SegmentOffset segment_offset(Segment segment, uint64_t offset) {
  return static_cast<uint64_t>(segment) << kOffsetBits | offset;
}

inline bool is_far(const void* address) { return address_of(address) >> 63 != 0; }

struct RemoteAddress {
  int pe;
  SegmentOffset offset;

  static RemoteAddress of(const void* address) {
    return {static_cast<int>(address_of(address) << 1 >> (kSegmentOffsetBits + 1)),
            address_of(address) % (uint64_t{1} << kSegmentOffsetBits)};
  }
  char* address() const {
    return reinterpret_cast<char*>(uint64_t{1} << 63 |
                                   static_cast<uint64_t>(pe) << kSegmentOffsetBits | offset);
  }
};

}  // namespace oneside::network
