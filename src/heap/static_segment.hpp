#pragma once

#include "heap/program_image.hpp"
#include "heap/shared_segment.hpp"

namespace oneside {

/// Makes the executable's global and static variables symmetric, by moving their pages into this
/// PE's slot of a SharedSegment. They keep their addresses and values, and pages that were never
/// touched still take no memory, nor room in a core file. A forked child gets a private copy.
///
/// The pages stay where they are when this ends; a later one moves them again.
class StaticVariables {
 public:
  /// Collective. `had_threads` tells whether the program may have other threads; their stores are
  /// not lost.
  StaticVariables(Bootstrap& bootstrap, bool had_threads);

  const char* begin() const { return image_.variables_begin(); }
  /// 0 if the PEs run different executables: nothing tells whether their variables lie alike.
  size_t bytes() const { return bytes_; }
  const SharedSegment& segment() const { return segment_; }

  /// Whether the bytes are read-only data of an executable that all PEs run.
  bool is_constant(const void* address, size_t bytes) const {
    return bytes_ != 0 && image_.is_constant(address, bytes);
  }
  /// Where this PE's slot has a copy of such bytes, after the variables. Null if they hold no
  /// addresses, and so are the same on all PEs.
  char* copy_of_constant(const void* address) const;

 private:
  ProgramImage image_;
  size_t bytes_;
  SharedSegment segment_;
};

}  // namespace oneside
