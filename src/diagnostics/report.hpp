#pragma once

#include <string>

#include "diagnostics/pe_state.hpp"

namespace oneside {

/// What every PE is doing, with like PEs grouped: indented lines, each after a newline.
std::string hang_report(std::span<const PeState> pes);

/// One line that names the calls which the members of `wait`'s team are in.
std::string format_mismatch(std::span<const PeState> pes, const Wait& wait);

/// "nvshmem_malloc (allocation of 64 bytes)".
std::string name_collective(const Wait& wait);

/// "process 4711", or "process 4711 on node2" for a PE of another node. It is "a process" until the
/// PE has been heard from.
std::string name_process(const PeState& state);

/// "0.5 s", "61 s".
std::string format_age(Clock::duration age);

}  // namespace oneside
