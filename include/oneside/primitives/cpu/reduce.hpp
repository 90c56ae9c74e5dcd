#pragma once

#include "oneside/primitives/reduction.hpp"
#include "oneside/primitives/team.hpp"

// The CPU's reduce loop. A reducer is a value here: one call covers a whole tile, so the
// collectives are compiled once for all types.

namespace oneside {

struct Reducer {
  /// Combines `bytes` of `a` and `b` into `result`, which may be either of them.
  void (*loop)(void* result, const void* a, const void* b, size_t bytes);

  Vector operator()(Vector a, Vector b) const {
    loop(&a, &a, &b, sizeof a);
    return a;
  }
};

/// As in gpu/reduce.hpp, but it reads nothing outside the range.
template <class Group>
void reduce_range(Group group, Reducer reducer, const Members& members, Symmetric dest,
                  Symmetric source, int64_t bytes, int targets) {
  constexpr int64_t kTile = 8192;  // Stays in the first-level cache while it is sent on.
  alignas(64) char total[kTile];
  for (int64_t at = group.rank() * kTile; at < bytes; at += group.size() * kTile) {
    const size_t now = lesser(kTile, bytes - at);
    const char* so_far = source.at(members.distance(0)) + at;
    for (int member = 1; member < members.size; ++member) {
      reducer.loop(total, so_far, source.at(members.distance(member)) + at, now);
      so_far = total;
    }
    for (int target = 0; target < targets; ++target) {
      memmove(dest.at(members.distance(members.after(target))) + at, so_far, now);
    }
  }
}

}  // namespace oneside
