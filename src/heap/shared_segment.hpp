#pragma once

#include "bootstrap/bootstrap.hpp"
#include "platform/mapping.hpp"

namespace oneside {

/// Host memory with one slot of zeros for each PE of an island, all mapped side by side in each of
/// them. It is one sparse file, so an island of any size costs a PE one descriptor and one mapping.
class SharedSegment {
 public:
  /// Collective, with the same arguments everywhere; it throws on all PEs or on none. `slot_bytes`
  /// is rounded up to whole pages, and the first slot starts at a multiple of `alignment`.
  SharedSegment(Bootstrap& bootstrap, const char* label, size_t slot_bytes, size_t alignment = 1);

  bool has(int pe) const { return pe >= first_pe_ && offset_of(pe) < mapping_.size(); }
  char* slot(int pe) const { return mapping_.data() + offset_of(pe); }
  size_t stride() const { return stride_; }
  const Descriptor& file() const { return file_; }
  /// Where a slot is in that.
  size_t offset_of(int pe) const { return (pe - first_pe_) * stride_; }

 private:
  int first_pe_;
  size_t stride_;
  Descriptor file_;
  Mapping mapping_;
};

}  // namespace oneside
