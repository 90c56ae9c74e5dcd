#pragma once

#include "bootstrap/meeting.hpp"
#include "platform/mapping.hpp"

namespace oneside {

/// Host memory with one slot of zeros for each PE, all mapped side by side in every PE. It is one
/// sparse file, so a job of any size costs each PE one descriptor and one mapping.
class SharedSegment {
 public:
  /// Collective, with the same arguments everywhere; it throws on all PEs or on none. `slot_bytes`
  /// is rounded up to whole pages, and slot 0 starts at a multiple of `alignment`.
  SharedSegment(Meeting& meeting, const char* label, size_t slot_bytes, size_t alignment = 1);

  char* slot(int pe) const { return mapping_.data() + pe * stride_; }
  size_t stride() const { return stride_; }
  /// Slot `pe` is at pe * stride() in it.
  const Descriptor& file() const { return file_; }

 private:
  size_t stride_;
  Descriptor file_;
  Mapping mapping_;
};

}  // namespace oneside
