#pragma once

#include "collectives/grid_inbox.hpp"

// How a grid moves a collective through the GridInbox.

namespace oneside {

/// The packets that a thread has in flight at once, as far as its registers go.
template <class AnyReducer>
inline constexpr int kPacketsInFlight = 3;
template <>
inline constexpr int kPacketsInFlight<NoReducer> = 4;

/// One group's rows of every slot. If `Whole`, the buffers and their size are multiples of a
/// Vector.
template <bool Whole, class Group, class AnyReducer>
class GridShare {
 public:
  ONESIDE_INLINE GridShare(Group group, unsigned index, const Team& team, Step step,
                           const GridCall& grid, const Offers& offers)
      : group_(group),
        team_(team),
        step_(step),
        grid_(grid),
        offers_(offers),
        first_row_(index * grid.rows),
        rows_(lesser(grid.rows, grid.plan.rows - first_row_)) {}

  ONESIDE_INLINE void run(NoReducer) const {
    const Collective& call = step_.call;
    if (call.gathers() || call.root == team_.members.rank) scatter(true);
    gather(0);
  }

  template <class Reducing>
  ONESIDE_INLINE void run(Reducing reducer) const {
    scatter(false);
    group_.sync();  // The result may land on what other threads have just sent.
    ONESIDE_NO_UNROLL
    for (unsigned i = group_.rank(); i < rows_ * kRow; i += group_.size())
      combine(reducer, first_row_ * kRow + i);
    if (is_sliced()) gather(1);
  }

 private:
  static constexpr unsigned kRow = GridPlan::kRow;
  static constexpr int kBatch = Whole ? kPacketsInFlight<AnyReducer> : 2;

  /// A packet of a member's block, and the bytes that it holds.
  struct Item {
    int member;
    unsigned packet;
    unsigned bytes;
  };

  ONESIDE_INLINE bool is_sliced() const { return grid_.plan.shots == 2; }

  /// From one member's block of a buffer to the next.
  ONESIDE_INLINE unsigned pitch() const {
    return is_sliced() ? 16 * kRow * grid_.plan.rows : static_cast<unsigned>(step_.call.bytes);
  }

  ONESIDE_INLINE Item item(int member, unsigned packet) const {
    const unsigned at = 16 * packet + (is_sliced() ? member * pitch() : 0);
    const auto all = static_cast<unsigned>(step_.call.bytes);
    return {member, packet, at >= all ? 0 : Whole ? 16 : lesser(16U, all - at)};
  }

  ONESIDE_INLINE unsigned items() const { return rows_ * kRow * team_.members.size; }

  /// The members take turns by rows, so that all warps have work and all links are busy.
  ONESIDE_INLINE Item nth_item(unsigned n) const {
    const unsigned row = n / kRow * grid_.reciprocal >> 20;
    return item(n / kRow - row * team_.members.size, (first_row_ + row) * kRow + n % kRow);
  }

  ONESIDE_INLINE Vector read(Item it) const {
    const unsigned block = step_.call.scatters() || is_sliced() ? it.member * pitch() : 0;
    const char* const from = step_.call.source.local + (block + 16 * it.packet);
    if constexpr (Whole) return *reinterpret_cast<const Vector*>(from);
    return load_part(from, it.bytes);
  }

  ONESIDE_INLINE void write(Item it, bool in_block, Vector data) const {
    char* const to =
        step_.call.dest.local + ((in_block ? it.member * pitch() : 0) + 16 * it.packet);
    if constexpr (Whole) {
      *reinterpret_cast<Vector*>(to) = data;
    } else {
      store_part(to, data, it.bytes);
    }
  }

  /// Of a packet's first pair, from the start of its sender's first slot.
  ONESIDE_INLINE unsigned place_of(int shot, unsigned packet) const {
    return 2 * (packet + shot * team_.members.size * grid_.plan.rows * kRow) - packet % kRow;
  }

  ONESIDE_INLINE void send(int shot, int member, unsigned packet, Vector data) const {
    const Offer offer = offers_[member];
    const LLPacket sealed = seal_packet(data, offer.flag);
    store_pair(offer.slot + place_of(shot, packet), sealed.pair[0]);
    store_pair(offer.slot + place_of(shot, packet) + kRow, sealed.pair[1]);
  }

  /// In bytes from the start of the GridInbox, and so never 0.
  ONESIDE_INLINE unsigned inbound(int shot, int sender, unsigned packet) const {
    return sizeof(GridInbox) +
           sizeof(WordPair) * (grid_.plan.slot(sender) + place_of(shot, packet));
  }

  /// Fills `data` from those of the inbound() packets that are not 0.
  ONESIDE_INLINE void receive(const unsigned (&from)[kBatch], Vector (&data)[kBatch]) const {
    const uint32_t flag = offers_[team_.members.rank].flag;
    const auto* const inbox = reinterpret_cast<const char*>(grid_.inbox);
    poll_until(
        [&](uint64_t&) {
          LLPacket packets[kBatch] = {};
          ONESIDE_UNROLL
          for (int i = 0; i < kBatch; ++i) {
            const auto* const at = reinterpret_cast<const WordPair*>(inbox + from[i]);
            if (from[i] != 0) packets[i] = {{load_pair(at), load_pair(at + kRow)}};
          }
          bool has_all = true;
          ONESIDE_UNROLL
          for (int i = 0; i < kBatch; ++i)
            has_all &= open_packet(packets[i], flag, data[i]) || from[i] == 0;
          return has_all;
        },
        [&] { return step_.awaited(team_.area); });
  }

  /// Gives the members their blocks of the source, this one only if it `keeps` its own.
  ONESIDE_INLINE void scatter(bool keeps) const {
    const int rank = team_.members.rank;
    ONESIDE_NO_UNROLL
    for (unsigned first = group_.rank(); first < items(); first += kBatch * group_.size()) {
      Item batch[kBatch] = {};
      Vector data[kBatch] = {};
      ONESIDE_UNROLL
      for (int i = 0; i < kBatch; ++i) {
        if (first + i * group_.size() >= items()) break;
        batch[i] = nth_item(first + i * group_.size());
        if (batch[i].member == rank && !keeps) batch[i].bytes = 0;
        if (batch[i].bytes != 0) data[i] = read(batch[i]);
      }
      ONESIDE_UNROLL
      for (int i = 0; i < kBatch; ++i) {
        if (batch[i].bytes == 0) continue;
        batch[i].member == rank ? write(batch[i], step_.call.gathers(), data[i])
                                : send(0, batch[i].member, batch[i].packet, data[i]);
      }
    }
  }

  /// Reduces a packet of this member's block, and passes it on if there is a second shot.
  ONESIDE_INLINE void combine(AnyReducer reducer, unsigned packet) const {
    const Members& members = team_.members;
    const Item mine = item(members.rank, packet);
    if (mine.bytes == 0) return;
    const Vector own = read(mine);
    Vector total = own;
    ONESIDE_NO_UNROLL
    for (int first = 0; first < members.size - 1; first += kBatch) {
      unsigned from[kBatch] = {};
      ONESIDE_UNROLL
      for (int i = 0, other = first; i < kBatch && other < members.size - 1; ++i, ++other)
        from[i] = inbound(0, other < members.rank ? other : other + 1, packet);
      Vector data[kBatch] = {};
      receive(from, data);
      ONESIDE_UNROLL
      for (int i = 0, other = first; i < kBatch && other < members.size - 1; ++i, ++other) {
        // In the order of the ranks, in which this member's own comes after the one before it.
        total = other == 0 && members.rank != 0 ? data[i] : reducer(total, data[i]);
        if (other + 1 == members.rank) total = reducer(total, own);
      }
    }
    ONESIDE_NO_UNROLL
    for (int place = 1; is_sliced() && place < members.size; ++place)
      send(1, members.after(place), packet, total);
    // A second phase, which follows in any case, takes the result from this member's block.
    write(mine, is_sliced() || phases_of(step_.call, members.size) == 2, total);
  }

  /// Stores what the other members have sent in the last shot.
  ONESIDE_INLINE void gather(int shot) const {
    const Collective& call = step_.call;
    const bool from_all = call.kind != CollectiveKind::broadcast;
    ONESIDE_NO_UNROLL
    for (unsigned first = group_.rank(); first < items(); first += kBatch * group_.size()) {
      unsigned from[kBatch] = {};
      ONESIDE_UNROLL
      for (int i = 0; i < kBatch; ++i) {
        if (first + i * group_.size() >= items()) break;
        const Item it = nth_item(first + i * group_.size());
        if (it.bytes != 0 && it.member != team_.members.rank &&
            (from_all || it.member == call.root))
          from[i] = inbound(shot, it.member, it.packet);
      }
      Vector data[kBatch] = {};
      receive(from, data);
      ONESIDE_UNROLL
      for (int i = 0; i < kBatch; ++i) {
        if (from[i] != 0) write(nth_item(first + i * group_.size()), from_all, data[i]);
      }
    }
  }

  Group group_;
  const Team& team_;
  Step step_;
  const GridCall& grid_;
  const Offers& offers_;
  unsigned first_row_;
  unsigned rows_;
};

/// Every group of the set calls this. Unless it returns true, nothing has moved, and the step is
/// still to be taken. If the `members_have_come`, an earlier kernel has made this PE's offer.
template <class Group, class BlockSet, class AnyReducer>
ONESIDE_INLINE bool run_on_grid(Group group, BlockSet blocks, const Team& team,
                                const Collective& call, AnyReducer reducer, const GridCall& grid,
                                Offers& offers, bool members_have_come = false) {
  const Step step{team.next_step, call};
  if (!exchange_offers(group, team, step, grid, blocks.index() == 0 && !members_have_come,
                       offers)) {
    if (group.rank() == 0 && offers[team.members.rank].flag != 0) grid.inbox->give_back(blocks);
    return false;
  }
  blocks.begin();
  // The last group to have read the step counts it. Its last thread is the likeliest to be idle.
  uint32_t& groups = team.area->groups_done;
  if (group.rank() == group.size() - 1 &&
      apply({AtomicOp::add, sizeof groups, 1}, &groups) == blocks.count() - 1) {
    store(groups, uint32_t{0});
    store(team.area->steps_taken, step.number + 1);
  }
  if ((address_of(call.dest.local) | address_of(call.source.local) | call.bytes) % 16 == 0) {
    GridShare<true, Group, AnyReducer>(group, blocks.index(), team, step, grid, offers)
        .run(reducer);
  } else {
    GridShare<false, Group, AnyReducer>(group, blocks.index(), team, step, grid, offers)
        .run(reducer);
  }
  group.sync();
  if (group.rank() == 0) grid.inbox->give_back(blocks);
  return true;
}

}  // namespace oneside
