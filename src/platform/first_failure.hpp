#pragma once

#include <climits>
#include <cstdint>
#include <optional>

namespace oneside {

struct FirstFailure {
  int rank;
  int code;
};

/// Gives every member of a group the lowest rank that failed and its code, or nothing if none did.
/// `code` is this member's, if it failed. Collective: `allreduce_max(word)` is called once, and
/// returns the largest of all members' words.
template <class AllreduceMax>
std::optional<FirstFailure> first_failure(int rank, std::optional<int> code,
                                          AllreduceMax allreduce_max) {
  // The lowest rank makes the largest word.
  const uint64_t mine =
      code ? static_cast<uint64_t>(INT_MAX - rank) << 32 | static_cast<uint32_t>(*code) : 0;
  const uint64_t first = allreduce_max(mine);
  if (first == 0) return std::nullopt;
  return FirstFailure{INT_MAX - static_cast<int>(first >> 32), static_cast<int>(first)};
}

}  // namespace oneside
