#pragma once

#include <string>

#include "oneside/primitives/collective.hpp"

// What the host checks of a collective's buffers. A kernel checks the same by itself.

namespace oneside {

class Job;

/// A number for `object` that is the same on all PEs, and that no other address has. In the heap it
/// is the offset. `object` may also be a constant of the program.
uint64_t symmetric_place(const Job& job, Symmetric object);

/// Sets `call.buffers`, once its buffers have been found.
void digest_buffers(const Job& job, Collective& call);

/// Throws unless has_usable_buffers().
void check_overlap(const Collective& call, const Members& members);
/// What is said if not.
std::string overlap_mistake(CollectiveKind kind);

}  // namespace oneside
