#pragma once

#include <cstddef>
#include <cstdint>

namespace oneside::files {

/// What the kernel of one round copies.
struct Move {
  char* to;
  const char* from;
  size_t bytes;
};

/// The pinned memory through which a StreamIo steers its stream.
struct alignas(64) StreamIoSlot {
  uint32_t gate;  ///< Only counts up, wrapping round, so the slot can be used again at once.
  Move moves[2];  ///< Of even and odd rounds.
};

inline constexpr unsigned kMoveThreads = 512;

}  // namespace oneside::files
