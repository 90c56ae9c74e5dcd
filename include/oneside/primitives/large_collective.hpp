#pragma once

#include "oneside/primitives/barrier.hpp"
#include "oneside/primitives/transfer.hpp"

#if ONESIDE_ON_GPU
#include "oneside/primitives/gpu/reduce.hpp"
#else
#include "oneside/primitives/cpu/reduce.hpp"
#endif

// Large collectives work straight on the members' buffers, between two handshakes. A few take a
// second such phase.
//
// A BlockSet is the groups of one PE that share the work: it has index(), count(), begin() and
// finish(), which tells the last group to finish that it is the last, and may pass the others'
// stores on to it. No group ever waits for another of its set, and peers cannot tell how large a
// set is, so members may mix forms.

namespace oneside {

struct SingleBlock {
  ONESIDE_INLINE unsigned index() const { return 0; }
  ONESIDE_INLINE unsigned count() const { return 1; }
  ONESIDE_INLINE void begin() const {}
  template <class Group>
  ONESIDE_INLINE bool finish(Group group, uint32_t& /*groups_done*/, bool /*releases*/) const {
    group.sync();
    return true;
  }
};

/// With no more groups in a set, the dealing out of work needs only 32 bits.
inline constexpr unsigned kMostGroups = 1 << 20;

/// Work is dealt out in tiles of this many bytes.
inline constexpr size_t kTileBytes = 512;

struct Span {
  size_t begin;
  size_t size;
};

/// Part `index` of `bytes` cut into `parts`, in whole tiles but for the last; it may be empty.
ONESIDE_INLINE Span part_of(size_t bytes, unsigned index, unsigned parts) {
  const auto tiles = static_cast<unsigned>(divide_up(bytes, kTileBytes));
  const size_t share = divide_up(tiles, parts) * kTileBytes;
  const size_t begin = lesser(bytes, index * share);
  return {begin, lesser(share, bytes - begin)};
}

/// A broadcast is a scatter and then an allgather, so that the root sends each byte once and not
/// once for each member, if that spares the root this many bytes. Fewer take less time than the
/// second phase's handshakes.
inline constexpr size_t kScatteredBroadcastBytes = size_t{8} << 20;

ONESIDE_INLINE int phases_of(const Collective& call, int members) {
  if (call.kind == CollectiveKind::broadcast) {
    return members > 2 && (members - 2) * call.bytes >= kScatteredBroadcastBytes ? 2 : 1;
  }
  // The result would land on a block that the first member is still reading.
  return call.kind == CollectiveKind::reducescatter && call.dest.local == call.source.local ? 2 : 1;
}

/// A reduction's second phase concerns no peer, so members need not agree on having one.
ONESIDE_INLINE bool is_local_phase(const Collective& call, int phase) {
  return call.reduces() && phase != 0;
}

struct Piece {
  size_t to;  ///< In the member's destination.
  const char* from;
  size_t bytes;
};

/// What this PE pushes to `member` in one phase.
ONESIDE_INLINE Piece piece_for(const Members& members, const Collective& call, int phase,
                               int member) {
  const char* const source = call.source.local;
  if (call.kind != CollectiveKind::broadcast) {
    return {members.rank * call.bytes, source + (call.scatters() ? member * call.bytes : 0),
            call.bytes};
  }
  if (phases_of(call, members.size) == 1) return {0, source, call.bytes};
  const Span slice = part_of(call.bytes, phase == 0 ? member : members.rank, members.size);
  return {slice.begin, (phase == 0 ? source : call.dest.local) + slice.begin, slice.size};
}

/// One phase's work for this group, with every member's buffers ready.
template <class Group, class BlockSet>
ONESIDE_INLINE void do_share(Group group, BlockSet blocks, const Members& members,
                             const Collective& call, NoReducer, int phase) {
  if (call.kind == CollectiveKind::broadcast && phase == 0 && members.rank != call.root) return;
  // A set that divides evenly gives each group one part of one piece. In any other, a piece has a
  // part for every group, and a group takes a run of parts that may go on into the next pieces.
  const unsigned size = members.size;
  const bool is_even = blocks.count() % size == 0;
  const unsigned parts = is_even ? blocks.count() / size : blocks.count();
  unsigned place = is_even ? blocks.index() % size : blocks.index() * size / parts;
  unsigned first = is_even ? blocks.index() / size : blocks.index() * size % parts;
  ONESIDE_NO_UNROLL
  for (unsigned left = is_even ? 1 : size; left != 0; first = 0) {
    const unsigned taken = lesser(left, parts - first);
    left -= taken;
    // Members start at different peers, so that no link is crowded.
    const int member = members.after(++place);
    const Piece piece = piece_for(members, call, phase, member);
    char* const to = call.dest.at(members.distance(member)) + piece.to;
    const size_t begin = part_of(piece.bytes, first, parts).begin;
    const size_t end = part_of(piece.bytes, first + taken, parts).begin;
    if (to != piece.from) copy<FromLocal>(group, to + begin, piece.from + begin, end - begin);
  }
}

/// Each member reduces one slice, reading it from everyone. In an allreduce it writes it to
/// everyone.
template <class Group, class BlockSet, class AnyReducer>
ONESIDE_INLINE void do_share(Group group, BlockSet blocks, const Members& members,
                             const Collective& call, AnyReducer reducer, int phase) {
  const bool to_all = call.kind == CollectiveKind::allreduce;
  const Span slice = to_all ? part_of(call.bytes, opaque(members.rank), opaque(members.size))
                            : Span{members.rank * call.bytes, call.bytes};
  const Span mine = part_of(slice.size, blocks.index(), blocks.count());
  const Symmetric source{call.source.local + slice.begin + mine.begin, call.source.stride};
  const Symmetric dest{call.dest.local + (to_all ? slice.begin : 0) + mine.begin, call.dest.stride};
  // In place, the first phase leaves the result in the source. The second reduces it over this
  // member alone, which copies it.
  const bool staged = phase == 0 && phases_of(call, members.size) == 2;
  if (mine.size == 0 || (phase == 1 && dest.local == source.local)) return;
  reduce_range(group, reducer, phase == 0 ? members : Members{1, 0, 0, 1, nullptr},
               staged ? source : dest, source, mine.size, to_all ? members.size : 1);
}

/// Every group of the set calls this. The phase is over when the last of them returns. Unless it
/// `takes_steps`, barriers with the same `call` come before and after it.
template <class Group, class BlockSet, class AnyReducer>
ONESIDE_INLINE void run_phase(Group group, BlockSet blocks, const Team& team,
                              const Collective& call, AnyReducer reducer, int phase,
                              bool members_have_come = false, bool takes_steps = true) {
  const uint32_t first = team.next_step;
  const bool is_local = !takes_steps || is_local_phase(call, phase);
  const bool writes_to_peers = call.kind != CollectiveKind::reducescatter;
  // One copy of the handshake serves both steps. Each group sends the first step's arrival words;
  // they are all alike.
  ONESIDE_NO_UNROLL
  for (uint32_t step = first;; ++step) {
    if (!is_local) {
      if (step != first || !members_have_come)
        dissemination_barrier(group, team, Step{step, call}, step == first || writes_to_peers);
      retire_old_packets(group, team, step);
    }
    if (step != first) break;
    blocks.begin();
    do_share(group, blocks, team.members, call, reducer, phase);
    if (is_local) return group.sync();
    if (!blocks.finish(group, team.area->groups_done, writes_to_peers)) return;
  }
  if (group.rank() == 0) store(team.area->steps_taken, first + 2);
  group.sync();
}

}  // namespace oneside
