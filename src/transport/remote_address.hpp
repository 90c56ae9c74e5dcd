#pragma once

#include <cstdint>

namespace oneside::network {

/// The kinds of symmetric memory. The last is there only while a transport proves itself.
enum class Segment : uint8_t { heap, teams, statics, trial };
inline constexpr int kSegments = 4;

/// A segment and an offset in it, as one number. It means the same on every PE.
using SegmentOffset = uint64_t;

inline constexpr int kOffsetBits = 44;

constexpr SegmentOffset segment_offset(Segment segment, uint64_t offset) {
  return static_cast<uint64_t>(segment) << kOffsetBits | offset;
}

struct RemoteAddress {
  int pe;
  SegmentOffset offset;
};

}  // namespace oneside::network
