#pragma once

#include <string>

#include "oneside/primitives/collective.hpp"
#include "oneside/primitives/transfer.hpp"

// What the host checks of a collective's buffers. A kernel checks the same by itself.

namespace oneside {

/// What is said of buffers that overlap and are not in place.
std::string overlap_mistake(CollectiveKind kind);
[[noreturn]] void fail_overlap(CollectiveKind kind);

inline void check_overlap(const Collective& call, const Members& members) {
  if (!has_usable_buffers(call, members)) fail_overlap(call.kind);
}

/// Whether any element of the source shares a byte with any of the dest, whose stride is not 0.
bool elements_overlap(const Strided& strided);

}  // namespace oneside
