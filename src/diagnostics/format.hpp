#pragma once

#include <optional>
#include <string>

#include "oneside/primitives/wait_table.hpp"

// Addresses, records and faults in words. The words are alike on PEs that do alike, so they hold no
// address of a symmetric object.

namespace oneside {

class JobView;

/// "allocation 3 + 128 >= 5", for a wait on words.
std::string format_condition(const JobView& job, const WaitInfo& awaited);
/// `bits` as a value of the type in `code`, a WaitSet's.
std::string format_value(uint32_t code, uint64_t bits);

/// "broadcast of 64 bytes from rank 0": all that Collective::code() and its bytes hold.
std::string format_collective(uint32_t code, uint64_t bytes);

/// The message for a kernel's fault.
std::string format_fault(const JobView& job, const Fault& fault);

}  // namespace oneside
