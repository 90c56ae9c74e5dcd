#pragma once

#include "bootstrap/bootstrap.hpp"
#include "oneside/primitives/team.hpp"
#include "platform/mapping.hpp"

namespace oneside {

/// Host memory with one slot of zeros for each PE of an island, all mapped side by side in each of
/// them. It is one sparse file, so an island of any size costs a PE one descriptor and one mapping.
class SharedSegment {
 public:
  /// Collective, with the same arguments everywhere; it throws on all PEs or on none. `slot_bytes`
  /// is rounded up to whole pages, and the first slot starts at a multiple of `alignment`.
  SharedSegment(Bootstrap& bootstrap, const char* label, size_t slot_bytes, size_t alignment = 1);

  /// This PE's slot.
  Symmetric own() const { return {mapping_.data() + offset_, static_cast<int64_t>(stride_)}; }
  size_t stride() const { return stride_; }
  const Descriptor& file() const { return file_; }
  /// Where this PE's slot is in that.
  size_t offset() const { return offset_; }

 private:
  size_t stride_;
  size_t offset_;
  Descriptor file_;
  Mapping mapping_;
};

}  // namespace oneside
