#pragma once

#include <string>

#include "runtime/job.hpp"

// What the host checks of a collective's buffers. A kernel checks the same by itself.

namespace oneside {

/// A number for `object` that is the same on all PEs, and that no other address has. In the heap it
/// is the offset. `object` may also be a constant of the program.
inline uint64_t symmetric_place(const Job& job, Symmetric object) {
  constexpr uint64_t kVariables = uint64_t{1} << 62;
  constexpr uint64_t kConstants = uint64_t{1} << 63;
  const StaticSegment& statics = job.static_segment();
  const uint64_t address = address_of(object.local);
  if (object.stride == 0) return kConstants + (address - address_of(statics.begin));
  const uint64_t offset = address - address_of(statics.shared.local);
  return offset < static_cast<uint64_t>(statics.shared.stride)
             ? kVariables + offset
             : address - address_of(job.heap_start().local);
}

/// Sets `call.buffers`, once its buffers have been found.
inline void digest_buffers(const Job& job, Collective& call) {
  call.buffers =
      digest_of_buffers(call, symmetric_place(job, call.dest), symmetric_place(job, call.source));
}

/// What is said of buffers that overlap and are not in place.
std::string overlap_mistake(CollectiveKind kind);
[[noreturn]] void fail_overlap(CollectiveKind kind);

inline void check_overlap(const Collective& call, const Members& members) {
  if (!has_usable_buffers(call, members)) fail_overlap(call.kind);
}

}  // namespace oneside
