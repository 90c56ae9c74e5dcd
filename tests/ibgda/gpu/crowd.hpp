#pragma once

#include <cstddef>
#include <cstdint>

// Kernels whose threads all call at once, on the next PE. Their arrays are symmetric.

namespace oneside::testing {

inline constexpr unsigned kCrowd = 16'384;
inline constexpr unsigned kOrderedThreads = 8;

/// Word `i` of so many for each thread gets `~i`.
void launch_scalar_puts(uint64_t* words, unsigned rounds);

/// Each thread swaps its number into the first counter, but one in four, which adds 1 to the
/// second.
void launch_fetches(uint64_t* counters, uint64_t* tickets);

/// In each round, kOrderedThreads write two words each by the NIC, then by the proxy, and then by
/// the NIC again, and note in `faults` if they do not read back the outcome.
void launch_both_ways(uint64_t* words, unsigned rounds, uint64_t* faults);

/// Blocks share the put of `count` words, and each adds 1 to the signal of every PE.
void launch_signalled_puts(uint64_t* dest, const uint64_t* source, size_t count, uint64_t* signal,
                           unsigned blocks);

}  // namespace oneside::testing
