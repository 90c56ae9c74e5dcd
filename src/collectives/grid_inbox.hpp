#pragma once

#include "oneside/primitives/large_collective.hpp"
#include "oneside/primitives/ll_collective.hpp"

// Collectives that are too large for a team's inbox, and too small to hide two fenced handshakes,
// go as packets through a larger inbox. A block of the grid takes the same rows of packets of every
// member.
//
// A member that has such an inbox offers it to the others, and the collective goes this way only
// if all do. One that calls from a kernel never offers. The others then see its plain arrival, and
// run the large collective at the same step.
//
// Most teams share one inbox, so their packets must wait for the offers. A team that has two of its
// own, for odd and even steps, sends its packets along with the offers and saves that trip. If the
// collective then goes the other way, nobody reads them.
//
// A block waits for the first block of each member, and for those that have the same packets. So
// blocks must start in the order of their indices, as for a scan that looks back.

namespace oneside {

/// The data that a PE sends in one shot at most, with a few rows over for their rounding. Packets
/// up to double these bytes, which then take NVLink about as long as two fenced handshakes.
inline constexpr size_t kMostShotBytes = (1 << 20) + 1024;
inline constexpr uint32_t kGridInboxPackets = (3 << 19) / sizeof(Vector);

/// In symmetric memory, zero at first, and followed by its packets.
struct alignas(128) GridInbox {
  static constexpr uint32_t kTaken = 1U << 31;

  /// The upper half counts the collectives that have had it. The lower is 0 while it is free.
  uint64_t lease;

  static ONESIDE_INLINE constexpr size_t bytes(uint32_t packets) {
    return sizeof(GridInbox) + sizeof(LLPacket) * packets;
  }
  ONESIDE_INLINE WordPair* pairs() { return reinterpret_cast<WordPair*>(this + 1); }

  ONESIDE_INLINE void clear(uint32_t packets) {
    ONESIDE_NO_UNROLL
    for (uint32_t i = 0; i < 2 * packets; ++i) store_pair(pairs() + i, {0, 0});
    release_fence();
  }

  /// Of a shared inbox: the flag for the packets of this use, or 0 if another team has it.
  ONESIDE_INLINE uint32_t take(uint32_t packets) {
    const uint64_t before = apply({AtomicOp::bit_or, sizeof lease, kTaken}, &lease);
    if (static_cast<uint32_t>(before) != 0) return 0;
    const auto use = static_cast<uint32_t>(before >> 32);
    // Flags repeat every 2^31 uses.
    if (use % (1U << 30) == 0 && use != 0) clear(packets);
    return use | kTaken;
  }

  /// Each group calls this once it has read its packets. The last carries into the count.
  template <class BlockSet>
  ONESIDE_INLINE void give_back(BlockSet blocks) {
    const uint32_t share = blocks.index() == 0 ? kTaken - (blocks.count() - 1) : 1;
    apply({AtomicOp::add, sizeof lease, share}, &lease);
  }
};

/// How a collective lies in the inbox. It depends only on what the members agree on.
struct GridPlan {
  /// The vectors of a row, which is a warp's. It has room for two packets for each.
  static constexpr unsigned kRow = 32;
  /// With only one peer, a thread has the registers for so many rows, and they share four packets.
  static constexpr int kPairRows = 3;

  unsigned rows = 0;  ///< Of a slot. Each sender has a slot for each shot.
  /// An allreduce has two if it is a reducescatter and then an allgather.
  unsigned shots = 1;

  /// The second shot costs a trip, so it must spare each member this many bytes.
  static constexpr size_t kSecondShotBytes = 256 << 10;

  static ONESIDE_INLINE unsigned rows_together(int members) { return members == 2 ? kPairRows : 1; }

  static ONESIDE_INLINE GridPlan of(const Collective& call, int members) {
    const size_t spared = call.bytes * (members - 1) * (members - 2) / members;
    const bool twice = call.kind == CollectiveKind::allreduce && spared >= kSecondShotBytes;
    const size_t run = rows_together(members);
    const size_t rows =
        divide_up(call.bytes, sizeof(Vector) * kRow * run * (twice ? members : 1)) * run;
    return {static_cast<unsigned>(lesser<size_t>(rows, UINT32_MAX)), twice ? 2U : 1U};
  }

  /// The packets that it takes in each inbox.
  ONESIDE_INLINE size_t room(int members) const {
    return size_t{rows} * kRow * shots * (members - 1);
  }
  /// The bytes of data that a member sends in a shot at most.
  ONESIDE_INLINE size_t shot_bytes(int members) const {
    return sizeof(Vector) * room(members) / shots;
  }

  /// From one member's block of a buffer to the next, or from its slice.
  ONESIDE_INLINE uint32_t pitch(const Collective& call) const {
    return static_cast<uint32_t>(shots == 2 ? sizeof(Vector) * kRow * rows : call.bytes);
  }

  /// The pair at which the first slot of the owner's nth peer begins. Those of a second shot follow
  /// all of these.
  ONESIDE_INLINE unsigned slot(int peer) const { return 2 * kRow * rows * peer; }
};

/// What a PE's grid needs beside the call.
struct GridCall {
  static constexpr int kPeersInABatch = 3;  ///< As far as a thread's registers go.

  GridInbox* inbox = nullptr;  ///< Null if this PE makes no offer.
  uint32_t inbox_packets = 0;
  bool is_shared = true;  ///< If not, it is the team's own, and has those packets twice.
  GridPlan plan{};
  unsigned run = 0;         ///< The rows that stay together.
  unsigned runs = 0;        ///< Of each slot, for each group.
  unsigned longer = 0;      ///< So many groups have one more.
  unsigned batches = 0;     ///< That a row's peers make.
  uint32_t reciprocal = 0;  ///< Of that, in units of 2^-20. It saves a division.

  static ONESIDE_INLINE unsigned batches_of(int members) {
    return divide_up(members - 1, kPeersInABatch);
  }

  static ONESIDE_INLINE GridCall of(GridInbox* inbox, uint32_t packets, bool is_shared,
                                    GridPlan plan, int members, unsigned groups) {
    const unsigned batches = batches_of(members);
    const unsigned run = GridPlan::rows_together(members);
    const unsigned runs = plan.rows / run;
    return {inbox,         packets, is_shared,
            plan,          run,     runs / groups,
            runs % groups, batches, divide_up<uint32_t>(1 << 20, batches)};
  }

  /// The pair at which the inbox of this step begins.
  ONESIDE_INLINE unsigned first_pair(uint32_t step) const {
    return is_shared ? 0 : step % 2 * 2 * inbox_packets;
  }

  ONESIDE_INLINE unsigned first_row(unsigned group) const {
    return run * (group * runs + lesser(group, longer));
  }
};

/// After so many polls, a wait goes on out of line, where its long code makes no caller spill.
inline constexpr int kQuickPolls = 1024;

/// A member's offer, which is half a packet in the team's own inbox, or else its plain arrival.
struct Answer {
  const WordPair* offer;
  const uint64_t* word;
  uint64_t arrival;

  /// Of the member that is `places` before this one.
  ONESIDE_INLINE Answer(const Team& team, Step step, int places)
      : offer(team.inbox(step.number)[team.members.after(team.members.size - places)].pair),
        word(Round{}.word(team, step, places)),
        arrival(step.arrival()) {}

  /// Sets `flag` to that which the member's inbox wants, or to 0 if it has none to offer.
  ONESIDE_INLINE bool has_come(uint32_t& flag) const {
    const WordPair pair = load_pair(offer);
    const uint64_t plain = load(*word);
    const bool offered = pair.first == arrival && pair.second >> 32 == arrival >> 32;
    flag = offered ? static_cast<uint32_t>(pair.second) : 0;
    return offered || plain == arrival;
  }
};

ONESIDE_NEVER_INLINE void await_answer(Answer answer, const Collective& call) {
  poll_until(
      [&](uint64_t& seen) {
        uint32_t flag = 0;
        seen = load(*answer.word);
        return answer.has_come(flag);
      },
      [&] {
        return Step{static_cast<uint32_t>(answer.arrival >> 32), call}.awaited(answer.word);
      });
}

/// The flag to offer for the team's own inbox, or 0. Its packets have the step's flag, which comes
/// round again. Peers may be sending while the old ones are cleared away, so there is then no
/// offer.
template <class Group>
ONESIDE_INLINE uint32_t take_own_inbox(Group group, const Team& team, Step step,
                                       const GridCall& grid) {
  // Loaded first, so that it comes in one trip with the step.
  if (load(team.area->has_retired) == 0 || retires_packets(step.number)) return step.flag();
  if (group.rank() == 0) grid.inbox->clear(2 * grid.inbox_packets);
  group.sync();
  if (group.rank() == 0) store(team.area->has_retired, uint32_t{0});
  return 0;
}

/// One group of each PE calls this.
template <class Group>
ONESIDE_INLINE void send_offer(Group group, const Team& team, Step step, uint32_t flag) {
  // A step that retires packets would erase the offers.
  if (retires_packets(step.number)) return;
  ONESIDE_NO_UNROLL
  for (int member = group.rank(); member < team.members.size; member += group.size()) {
    store_pair(team.at(member, team.inbox(step.number)[team.members.rank].pair),
               {step.arrival(), uint64_t{step.flag()} << 32 | flag});
  }
}

struct alignas(16) Offer {
  WordPair* slot;  ///< This PE's first in the member's inbox.
  uint32_t flag;   ///< That a shared inbox wants, or 0 if the member has none to offer.
  uint32_t block;  ///< Where the member's block or slice begins in a buffer.
};

/// The members' offers, as one group learns them. Its threads share this.
struct Offers {
  /// The other members', in the order of their ranks. The last batch may look past them.
  Offer of_peer[kRadix + GridCall::kPeersInABatch];
  Offer own;
  uint32_t taken;  ///< The flag that this PE is about to offer.

  /// Fills in what the team's earlier collectives do not change, so it may overlap with them.
  template <class Group>
  ONESIDE_INLINE void prepare(Group group, const Team& team, const Collective& call,
                              const GridCall& grid) {
    const Members& members = team.members;
    ONESIDE_NO_UNROLL
    for (int member = group.rank(); member < members.size; member += group.size()) {
      const int place = member < members.rank ? members.rank - 1 : members.rank;
      const Symmetric slot{reinterpret_cast<char*>(grid.inbox->pairs() + grid.plan.slot(place)),
                           team.stride};
      of(members, member) = {reinterpret_cast<WordPair*>(slot.at(members.distance(member))), 0,
                             member * grid.plan.pitch(call)};
    }
    group.sync();
  }

  /// One group of each PE makes its offer.
  template <class Group>
  ONESIDE_INLINE void make(Group group, const Team& team, Step step, const GridCall& grid) {
    send_offer(
        group, team, step,
        grid.is_shared ? take_shared(group, step, grid) : take_own_inbox(group, team, step, grid));
  }

  /// Whether all members have offered. All groups of all members get the same answer.
  template <class Group>
  ONESIDE_INLINE bool collect(Group group, const Team& team, Step step, const GridCall& grid) {
    const Members& members = team.members;
    const bool is_withheld = retires_packets(step.number);
    bool is_lacking = is_withheld;
    ONESIDE_NO_UNROLL
    for (int places = group.rank(); !is_withheld && places < members.size; places += group.size()) {
      const Answer answer(team, step, places);
      uint32_t theirs = 0;
      ONESIDE_NO_UNROLL
      for (int polls = 0; !answer.has_come(theirs); ++polls) {
        if (polls >= kQuickPolls) await_answer(answer, step.call);
      }
      if (grid.is_shared) of(members, members.after(members.size - places)).flag = theirs;
      is_lacking |= theirs == 0;
    }
    return !group.sync_or(is_lacking);
  }

 private:
  /// The flag to offer, or 0.
  template <class Group>
  ONESIDE_INLINE uint32_t take_shared(Group group, Step step, const GridCall& grid) {
    if (group.rank() == 0) {
      taken = grid.inbox->take(grid.inbox_packets);
      if (taken != 0 && retires_packets(step.number)) grid.inbox->give_back(SingleBlock{});
    }
    group.sync();
    return taken;
  }

  ONESIDE_INLINE Offer& of(const Members& members, int member) {
    return member == members.rank ? own : of_peer[member < members.rank ? member : member - 1];
  }
};

}  // namespace oneside
