#pragma once

#include <type_traits>

#include "oneside/primitives/ll_collective.hpp"

// Between CPUs a small collective costs a trip for each cache line that changes hands. Where each
// member sends one packet, it therefore gets a line of the inbox to itself, and its arrival word
// travels in that line too.

namespace oneside {

/// One sender's part of an inbox.
struct InboxLine {
  LLPacket packet;
  uint64_t arrival;  ///< Stored last. It bears the step's flag, as every word of an inbox must.
  uint64_t unused[3];

  static InboxLine* first(const Team& team, uint32_t step) {
    return reinterpret_cast<InboxLine*>(team.inbox(step));
  }
};
static_assert(sizeof(InboxLine) == 64);

/// The members of a broadcast that send nothing still have to arrive.
inline bool fits_a_line(const Collective& call, const Team& team) {
  return call.bytes <= sizeof(Vector) && call.kind != CollectiveKind::broadcast &&
         team.members.size * sizeof(InboxLine) <= team.inbox_packets * sizeof(LLPacket);
}

/// Returns this member's block for itself.
inline Vector send_lines(const Team& team, Step step) {
  const Collective& call = step.call;
  const auto bytes = static_cast<unsigned>(call.bytes);
  const auto block_for = [&](int member) {
    return load_part(call.source.local + (call.scatters() ? member * bytes : 0), bytes);
  };
  InboxLine* const mine = InboxLine::first(team, step.number) + team.members.rank;
  const uint64_t arrival = step.arrival();
  for (int place = 1; place < team.members.size; ++place) {
    const int member = team.members.after(place);
    InboxLine* const line = team.at(member, mine);
    send_packet(&line->packet, block_for(member), step.flag());
    store(line->arrival, arrival);
  }
  return block_for(team.members.rank);
}

inline Vector receive_line(const InboxLine& line, Step step) {
  const uint64_t arrival = step.arrival();
  poll_until([&](uint64_t& seen) { return (seen = poll_word(&line.arrival, 8)) == arrival; },
             [&] { return step.awaited(&line.arrival); });
  Vector data;
  open_packet(peek_packet(&line.packet), step.flag(), data);
  return data;
}

/// For a call that moves data and fits_a_line(). One thread of the group does it all.
template <class Group, class AnyReducer>
void run_in_lines(Group group, const Team& team, const Collective& call, AnyReducer reducer) {
  const Step step{team.next_step, call};
  if (group.rank() == 0) {
    const auto bytes = static_cast<unsigned>(call.bytes);
    const InboxLine* const lines = InboxLine::first(team, step.number);
    const Vector own = send_lines(team, step);
    const auto block_from = [&](int member) {
      return member == team.members.rank ? own : receive_line(lines[member], step);
    };
    // The later lines travel while this thread waits for the first.
    for (int member = 1; member < team.members.size; ++member) __builtin_prefetch(lines + member);
    if constexpr (std::is_same_v<AnyReducer, NoReducer>) {
      for (int member = 0; member < team.members.size; ++member) {
        store_part(call.dest.local + member * bytes, block_from(member), bytes);
      }
    } else {
      Vector total = block_from(0);
      for (int member = 1; member < team.members.size; ++member) {
        total = reducer(total, block_from(member));
      }
      store_part(call.dest.local, total, bytes);
    }
  }
  group.sync();
  finish_step(group, team, step.number);
}

}  // namespace oneside
