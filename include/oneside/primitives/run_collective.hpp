#pragma once

#include "oneside/primitives/large_collective.hpp"
#include "oneside/primitives/ll_collective.hpp"

#if !ONESIDE_ON_GPU
#include "oneside/primitives/cpu/line_collective.hpp"
#endif

namespace oneside {

/// Runs a whole collective with one group. On return this PE's destination is filled and its source
/// is free, and another collective on the same buffers may follow at once.
///
/// The caller has checked has_usable_buffers(). The choice of algorithm depends only on what all
/// members agree on.
template <class Group, class AnyReducer>
ONESIDE_INLINE void run_collective(Group group, Team team, const Collective& call,
                                   AnyReducer reducer) {
  if (!call.moves_data()) return barrier(group, team, call);
  if (fits_ll(call, team.members.size, team.inbox_packets)) {
#if !ONESIDE_ON_GPU
    if (fits_a_line(call, team)) return run_in_lines(group, team, call, reducer);
#endif
    return run_ll(group, team, call, reducer);
  }
  ONESIDE_NO_UNROLL
  for (int phase = 0; phase < phases_of(call, team.members.size); ++phase) {
    run_phase(group, SingleBlock{}, team, call, reducer, phase);
    team.next_step += 2;
  }
}

}  // namespace oneside
