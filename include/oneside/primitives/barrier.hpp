#pragma once

#include "oneside/primitives/backoff.hpp"
#include "oneside/primitives/collective.hpp"

// Every collective is one or more steps, and in each step the members exchange arrival words. A
// word holds the step's number and a digest of the call, so members whose calls differ never get
// past the step: they stall, and their records in the wait table show how they differ.

namespace oneside {

struct Step {
  uint32_t number;
  const Collective& call;

  /// Marks this step's words. It is never zero, which is what a new area holds.
  ONESIDE_INLINE uint32_t flag() const { return number | 0x80000000U; }

  ONESIDE_INLINE uint32_t digest() const {
    return static_cast<uint32_t>(call.bytes) * 0x9e3779b1U +
           static_cast<uint32_t>(call.bytes >> 32) * 0x85ebca6bU + call.code() * 0xc2b2ae35U +
           call.buffers;
  }

  ONESIDE_INLINE uint64_t arrival() const { return uint64_t{flag()} << 32 | digest(); }

  ONESIDE_INLINE WaitInfo awaited(const void* address) const {
    return {address, arrival(), call.bytes, call.code(), WaitKind::collective, call.call};
  }
};

/// The members that one round of a barrier reaches are `span`, 2 * `span` and so on places away.
struct Round {
  int span = 1;

  ONESIDE_INLINE bool reaches(const Team& team, int i) const {
    return i < kRadix && i * span < team.members.size;
  }
  ONESIDE_INLINE uint64_t* word(const Team& team, Step step, int i) const {
    return &team.area->arrivals[step.number % 2][(span == 1 ? 0 : kRadix) + i];
  }
};

template <class Group>
ONESIDE_INLINE void send_arrivals(Group group, const Team& team, Step step, Round round = {}) {
  ONESIDE_NO_UNROLL
  for (int i = 1 + group.rank(); round.reaches(team, i); i += group.size()) {
    store(*team.at(team.members.after(i * round.span), round.word(team, step, i)), step.arrival());
  }
}

template <class Group>
ONESIDE_INLINE void await_arrivals(Group group, const Team& team, Step step, Round round = {}) {
  ONESIDE_NO_UNROLL
  for (int i = 1 + group.rank(); round.reaches(team, i); i += group.size()) {
    const uint64_t* const word = round.word(team, step, i);
    poll_until([&](uint64_t& seen) { return (seen = poll_word(word, 8)) == step.arrival(); },
               [&] { return step.awaited(word); });
    end_polling();
  }
}

/// Returns once every member has reached `step`; what each wrote before is then visible. The group
/// has synchronised just before the call, and has again on return.
///
/// Unless it `releases`, a member only tells the others that its loads have returned.
template <class Group>
ONESIDE_INLINE void dissemination_barrier(Group group, const Team& team, Step step,
                                          bool releases = true) {
  Round round;
  ONESIDE_NO_UNROLL
  do {
    // This does not depend on the team, whose loads may still be on their way.
    if (releases && group.rank() < kRadix) release_fence();
    send_arrivals(group, team, step, round);
    await_arrivals(group, team, step, round);
    group.sync();
    round.span *= kRadix;
  } while (round.span < team.members.size);
}

/// Flags repeat every 2^31 steps, so twice in that time each inbox is emptied of old packets.
ONESIDE_INLINE bool retires_packets(uint32_t step) { return step % (1U << 30) < 2 && step >= 2; }

/// No peer writes to this step's inbox before this PE has begun the next step.
template <class Group>
ONESIDE_INLINE void retire_old_packets(Group group, const Team& team, uint32_t step) {
  if (__builtin_expect(!retires_packets(step), true)) return;
  auto* const pairs = reinterpret_cast<WordPair*>(team.inbox(step));
  ONESIDE_NO_UNROLL
  for (unsigned i = group.rank(); i < 2 * team.inbox_packets; i += group.size()) {
    store_pair(pairs + i, {0, 0});
  }
  store(team.area->has_retired, uint32_t{1});
  release_fence();
  group.sync();
}

/// Ends a collective whose last step was `step`. The group has synchronised since reading its
/// packets.
template <class Group>
ONESIDE_INLINE void finish_step(Group group, const Team& team, uint32_t step) {
  retire_old_packets(group, team, step);
  if (group.rank() == 0) store(team.area->steps_taken, step + 1);
  group.sync();
}

/// A collective of one step that moves no data.
template <class Group>
ONESIDE_INLINE void barrier(Group group, const Team& team, const Collective& call) {
  const Step step{team.next_step, call};
  dissemination_barrier(group, team, step);
  // A barrier completes this PE's puts even when it has nobody to release them to.
  if (__builtin_expect(team.members.size == 1, false)) complete_stores();
  finish_step(group, team, step.number);
}

}  // namespace oneside
