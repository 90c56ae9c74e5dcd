#pragma once

#include <cstddef>
#include <cstdint>

namespace oneside::io {

/// What the kernel of one round copies.
struct CopyArgs {
  char* to;
  const char* from;
  size_t bytes;
};

/// The pinned memory through which a StreamIo steers its stream.
struct alignas(64) StreamIoSlot {
  uint32_t gate;       ///< Only counts up, wrapping round, so the slot can be used again at once.
  CopyArgs copies[2];  ///< Of even and odd rounds.
};

inline constexpr unsigned kCopyThreads = 512;

}  // namespace oneside::io
