#pragma once

#include "oneside/primitives/large_collective.hpp"
#include "oneside/primitives/ll_collective.hpp"

// Collectives that are too large for a team's inbox, and too small to hide two fenced handshakes,
// go as LL packets through one larger inbox that a PE's teams share. A block of the grid takes
// the same rows of packets of every member.
//
// A member that has got that inbox offers it to the others, and the collective goes this way only
// if all do. One that calls from a kernel never offers. The others then see its plain arrival, and
// run the large collective at the same step.
//
// A block waits for the first block of each member, and for those that have the same packets. So
// blocks must start in the order of their indices, as for a scan that looks back.

namespace oneside {

/// What a PE sends this way at most. Packets double these bytes, which then take NVLink about as
/// long as two fenced handshakes.
inline constexpr size_t kMostGridBytes = 768 << 10;
/// A PE has a slot for itself too, which with two members is half of them.
inline constexpr uint32_t kGridInboxPackets = 2 * kMostGridBytes / sizeof(Vector);

/// In symmetric memory, zero at first, and followed by its packets.
struct alignas(128) GridInbox {
  static constexpr uint32_t kTaken = 1U << 31;

  /// The upper half counts the collectives that have had it. The lower is 0 while it is free.
  uint64_t lease;

  static ONESIDE_INLINE constexpr size_t bytes(uint32_t packets) {
    return sizeof(GridInbox) + sizeof(LLPacket) * packets;
  }
  ONESIDE_INLINE WordPair* pairs() { return reinterpret_cast<WordPair*>(this + 1); }

  /// The flag for the packets of this use, or 0 if another team has the inbox.
  ONESIDE_INLINE uint32_t take(uint32_t packets) {
    const uint64_t before = apply({AtomicOp::bit_or, sizeof lease, kTaken}, &lease);
    if (static_cast<uint32_t>(before) != 0) return 0;
    const auto use = static_cast<uint32_t>(before >> 32);
    // Flags repeat every 2^31 uses.
    if (use % (1U << 30) == 0 && use != 0) {
      ONESIDE_NO_UNROLL
      for (uint32_t i = 0; i < 2 * packets; ++i) store_pair(pairs() + i, {0, 0});
      release_fence();
    }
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
  /// A warp's packets lie as two rows of pairs, so that each of its stores fills whole lines.
  static constexpr unsigned kRow = 32;

  unsigned rows = 0;  ///< Of a slot. Each sender has a slot for each shot.
  /// An allreduce has two if it is a reducescatter and then an allgather.
  unsigned shots = 1;

  /// The second shot costs a trip, so it must spare each member this many bytes.
  static constexpr size_t kSecondShotBytes = 256 << 10;

  static ONESIDE_INLINE GridPlan of(const Collective& call, int members) {
    const size_t spared = call.bytes * (members - 1) * (members - 2) / members;
    const bool twice = call.kind == CollectiveKind::allreduce && spared >= kSecondShotBytes;
    const size_t rows = divide_up(call.bytes, sizeof(Vector) * kRow * (twice ? members : 1));
    return {static_cast<unsigned>(lesser<size_t>(rows, UINT32_MAX)), twice ? 2U : 1U};
  }

  /// The packets that it takes in each inbox.
  ONESIDE_INLINE size_t room(int members) const { return size_t{rows} * kRow * shots * members; }
  /// The bytes of data that a member sends at most.
  ONESIDE_INLINE size_t sent_bytes(int members) const { return sizeof(Vector) * room(members - 1); }

  /// The pair at which a sender's first begins. Those of a second shot follow all of these.
  ONESIDE_INLINE unsigned slot(int sender) const { return 2 * kRow * rows * sender; }
};

/// What a PE's grid needs beside the call.
struct GridCall {
  GridInbox* inbox = nullptr;  ///< Null if this PE makes no offer.
  uint32_t inbox_packets = 0;
  GridPlan plan{};
  unsigned rows = 0;        ///< Of each slot, for each group.
  uint32_t reciprocal = 0;  ///< Of the number of members, in units of 2^-20. It saves a division.

  static ONESIDE_INLINE GridCall of(GridInbox* inbox, uint32_t packets, GridPlan plan, int members,
                                    unsigned rows) {
    return {inbox, packets, plan, rows, divide_up<uint32_t>(1 << 20, members)};
  }
  ONESIDE_INLINE unsigned groups() const { return divide_up(plan.rows, rows); }
};

struct alignas(16) Offer {
  WordPair* slot;  ///< This PE's first in the member's inbox.
  uint32_t flag;   ///< That the inbox wants, or 0 if the member has none to offer.
};

/// A group shares one.
struct Offers {
  Offer of_member[kRadix];
  uint32_t taken;  ///< The flag that this PE is about to offer.

  ONESIDE_INLINE Offer& operator[](int member) { return of_member[member]; }
  ONESIDE_INLINE const Offer& operator[](int member) const { return of_member[member]; }
};

/// Whether all members have offered. All groups of all members get the same answer. One group of
/// each PE `makes` its offer, which is half a packet in the team's own inbox.
template <class Group>
ONESIDE_INLINE bool exchange_offers(Group group, const Team& team, Step step, const GridCall& grid,
                                    bool makes, Offers& offers) {
  const Members& members = team.members;
  uint32_t own_flag = 0;
  if (makes) {
    if (group.rank() == 0) offers.taken = grid.inbox->take(grid.inbox_packets);
    group.sync();
    own_flag = offers.taken;
  }
  if (retires_packets(step.number)) {  // That would erase the offers.
    if (group.rank() == 0 && own_flag != 0) grid.inbox->give_back(SingleBlock{});
    if (group.rank() == 0) offers[members.rank].flag = 0;
    return false;
  }
  LLPacket* const inbox = team.inbox(step.number);
  ONESIDE_NO_UNROLL
  for (int member = group.rank(); makes && member < members.size; member += group.size()) {
    store_pair(team.at(member, inbox[members.rank].pair),
               {step.arrival(), uint64_t{step.flag()} << 32 | own_flag});
  }
  bool is_lacking = false;
  ONESIDE_NO_UNROLL
  for (int places = group.rank(); places < members.size; places += group.size()) {
    const int member = members.after(members.size - places);
    const uint64_t* const arrival = Round{}.word(team, step, places);
    const Symmetric slot{
        reinterpret_cast<char*>(grid.inbox->pairs() + grid.plan.slot(members.rank)), team.stride};
    offers[member].slot = reinterpret_cast<WordPair*>(slot.at(members.distance(member)));
    uint32_t flag = 0;
    poll_until(
        [&](uint64_t& seen) {
          const WordPair pair = load_pair(inbox[member].pair);
          seen = load(*arrival);
          const bool offered = pair.first == step.arrival() && pair.second >> 32 == step.flag();
          if (offered) flag = static_cast<uint32_t>(pair.second);
          return offered || seen == step.arrival();
        },
        [&] { return step.awaited(arrival); });
    offers[member].flag = flag;
    is_lacking |= flag == 0;
  }
  return !group.sync_or(is_lacking);
}

}  // namespace oneside
