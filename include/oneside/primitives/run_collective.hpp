#pragma once

#include "oneside/primitives/large_collective.hpp"
#include "oneside/primitives/ll_collective.hpp"

#if !ONESIDE_ON_GPU
#include "oneside/primitives/cpu/line_collective.hpp"
#endif

namespace oneside {

/// A GPU thread polls for few packets at a time. From this size on, it gathers faster by stores to
/// the peers' buffers, which it need not wait for.
inline constexpr size_t kLoneThreadBytes = 512;

/// Takes the opening step of a large collective in the place of an LL one, if every member tries
/// the same. Each arrives with a word that differs in one bit. A member that runs the LL collective
/// waits on for the plain word, and its own tells the others to send that.
ONESIDE_INLINE bool opens_large_instead(const Team& team, Step step) {
  const uint64_t proposal = step.arrival() ^ 1;
  const Round round{};
  release_fence();
  ONESIDE_NO_UNROLL
  for (int i = 1; round.reaches(team, i); ++i)
    store(*team.at(team.members.after(i), round.word(team, step, i)), proposal);
  ONESIDE_NO_UNROLL
  for (int i = 1; round.reaches(team, i); ++i) {
    const uint64_t* const word = round.word(team, step, i);
    uint64_t last = 0;
    poll_until([&](uint64_t& seen) { return ((last = seen = poll_word(word, 8)) ^ proposal) < 2; },
               [&] { return step.awaited(word); });
    if (last != proposal) return false;
  }
  end_polling();
  return true;
}

template <class Group>
inline constexpr bool kIsLoneGpuThread = false;
template <>
inline constexpr bool kIsLoneGpuThread<Thread> = ONESIDE_ON_GPU != 0;

/// Runs a whole collective with one group. On return this PE's destination is filled and its source
/// is free, and another collective on the same buffers may follow at once.
///
/// The caller has checked has_usable_buffers(). The choice of algorithm depends only on what all
/// members agree on.
template <class Group, class AnyReducer>
ONESIDE_INLINE void run_collective(Group group, Team team, const Collective& call,
                                   AnyReducer reducer) {
  if (!call.moves_data()) return barrier(group, team, call);
  const bool fits = fits_ll(call, team.members.size, team.inbox_packets);
  const bool has_opened = kIsLoneGpuThread<Group> && fits && call.gathers() &&
                          call.bytes >= kLoneThreadBytes &&
                          opens_large_instead(team, {team.next_step, call});
  if (fits && !has_opened) {
#if !ONESIDE_ON_GPU
    if (fits_a_line(call, team)) return run_in_lines(group, team, call, reducer);
#endif
    return run_ll(group, team, call, reducer);
  }
  ONESIDE_NO_UNROLL
  for (int phase = 0; phase < phases_of(call, team.members.size); ++phase) {
    run_phase(group, SingleBlock{}, team, call, reducer, phase, has_opened);
    team.next_step += 2;
  }
}

}  // namespace oneside
