#pragma once

#include "heap/program_image.hpp"
#include "heap/shared_segment.hpp"

namespace oneside {

/// Makes the executable's global and static variables symmetric, by moving their pages into this
/// PE's slot of a SharedSegment. They keep their addresses and values, and pages that were never
/// touched still take no memory. A forked child gets a private copy.
///
/// The pages stay where they are when this ends; a later one moves them again.
class StaticVariables {
 public:
  /// Collective. `had_threads` tells whether the program may have other threads; their stores are
  /// not lost.
  StaticVariables(Meeting& meeting, bool had_threads);

  const char* begin() const { return image_.variables_begin(); }
  /// 0 if the PEs run programs whose variables differ in size, and so cannot be symmetric.
  size_t bytes() const { return bytes_; }
  const SharedSegment& segment() const { return segment_; }

  /// Whether the bytes are read-only data of the executable.
  bool is_constant(const void* address, size_t bytes) const {
    return image_.is_constant(address, bytes);
  }

 private:
  ProgramImage image_;
  size_t bytes_;
  SharedSegment segment_;
};

}  // namespace oneside
