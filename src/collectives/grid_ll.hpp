#pragma once

#include <type_traits>

#include "collectives/grid_inbox.hpp"
#include "collectives/grid_packets.hpp"

// How a grid moves a collective through the GridInbox.

namespace oneside {

/// Returns once `count` packets have come.
ONESIDE_NEVER_INLINE void await_packets(const WordPair* at, int count, uint32_t flag,
                                        const TeamArea* area, uint32_t step,
                                        const Collective& call) {
  ONESIDE_NO_UNROLL
  for (; count != 0; --count, at += GridPlan::kRow) {
    poll_until([&](uint64_t&) { return load_packet(at).second >> 32 == flag; },
               [&] {
                 return Step{step, call}.awaited(area);
               });
  }
}

// These have long code, of which a kernel then has one copy.
ONESIDE_NEVER_INLINE Vector read_misaligned(const char* from, unsigned bytes) {
  return load_part(from, bytes);
}
ONESIDE_NEVER_INLINE void write_misaligned(char* to, Vector data, unsigned bytes) {
  store_part(to, data, bytes);
}

/// One group's rows of every slot. A thread has a batch in flight at once: a vector of each of
/// `Rows` rows, for each of `Peers` other members. If `Whole`, the buffers and their size are
/// multiples of a Vector.
template <int Rows, int Peers, bool Whole, class Group>
class GridShare {
 public:
  ONESIDE_INLINE GridShare(Group group, unsigned index, const Team& team, const Collective& call,
                           const GridCall& grid, const Offers& offers, uint32_t step)
      : group_(group),
        area_(team.area),
        rank_(team.members.rank),
        peers_(Peers == 1 ? 1 : team.members.size - 1),
        call_(call),
        grid_(grid),
        offers_(offers),
        step_(step),
        first_(grid.first_row(index) * kRow),
        end_(grid.first_row(index + 1) * kRow) {}

  /// Sends the first shot.
  ONESIDE_INLINE void start(NoReducer) const {
    if (call_.gathers() || call_.root == rank_) scatter(false);
  }
  template <class AnyReducer>
  ONESIDE_INLINE void start(AnyReducer) const {
    scatter(is_sliced());
  }

  ONESIDE_INLINE void finish(NoReducer) const { gather<true>(false); }
  template <class AnyReducer>
  ONESIDE_INLINE void finish(AnyReducer reducer) const {
    const bool sliced = is_sliced();
    // The result may land on what other threads have just sent.
    if (peers_ > Peers) group_.sync();
    ONESIDE_NO_UNROLL
    for (unsigned n = group_.rank(); vector_of(n / kRow, n) < end_; n += group_.size())
      combine(reducer, vector_of(n / kRow, n), sliced);
    if (sliced) gather<false>(true);
  }

 private:
  static constexpr unsigned kRow = GridPlan::kRow;
  static constexpr int kBatch = Rows * Peers;
  static_assert((Rows == GridPlan::kPairRows && Peers == 1) ||
                (Rows == 1 && Peers == GridCall::kPeersInABatch));

  using Parcel = Packets<Rows, kRow>;  ///< What a batch has for one peer.

  /// Its first vector, and the first of the other members, counted in the order of their ranks.
  struct Batch {
    unsigned vector;
    int peer;
  };

  /// A vector's place in a buffer, and the bytes that it holds.
  struct Part {
    unsigned at;
    unsigned bytes;
  };

  ONESIDE_INLINE bool is_sliced() const { return Peers > 1 && grid_.plan.shots == 2; }

  /// That an inbox wants.
  ONESIDE_INLINE uint32_t flag_of(const Offer& offer) const {
    return grid_.is_shared ? offer.flag : Step{step_, call_}.flag();
  }

  ONESIDE_INLINE unsigned vector_of(unsigned run, unsigned thread) const {
    return first_ + run * Rows * kRow + thread % kRow;
  }

  /// The peers take turns by rows, so that all warps have work and all links are busy.
  ONESIDE_INLINE Batch nth_batch(unsigned n) const {
    if (Peers == 1) return {vector_of(n / kRow, n), 0};
    const unsigned run = n / kRow * grid_.reciprocal >> 20;
    return {vector_of(run, n), static_cast<int>(n / kRow - run * grid_.batches) * Peers};
  }

  /// Of the block at `block`, if the buffer `has_blocks`. Those of a `sliced` one are its slices.
  ONESIDE_INLINE Part part(unsigned block, unsigned vector, bool has_blocks, bool sliced) const {
    const auto all = static_cast<unsigned>(call_.bytes);
    const unsigned in_all = 16 * vector + (sliced ? block : 0);
    const unsigned bytes = Whole ? 16 : lesser(16U, all - in_all);
    return {16 * vector + (has_blocks || sliced ? block : 0), in_all < all ? bytes : 0};
  }

  /// The same for the ith of a batch. It is empty past the last peer.
  ONESIDE_INLINE Part peers_part(Batch batch, int i, bool has_blocks, bool sliced) const {
    const int peer = batch.peer + i % Peers;
    const Part it =
        part(offers_.of_peer[peer].block, batch.vector + i / Peers * kRow, has_blocks, sliced);
    return {it.at, peer < peers_ ? it.bytes : 0};
  }

  ONESIDE_INLINE Part own_part(unsigned vector, int row, bool has_blocks, bool sliced) const {
    return part(offers_.own.block, vector + row * kRow, has_blocks, sliced);
  }

  ONESIDE_INLINE Vector read(Part part) const {
    const char* const from = call_.source.local + part.at;
    if (part.bytes == 0) return {};
    if constexpr (Whole) return *reinterpret_cast<const Vector*>(from);
    return read_misaligned(from, part.bytes);
  }

  ONESIDE_INLINE void write(Part part, Vector data) const {
    char* const to = call_.dest.local + part.at;
    if (part.bytes == 0) return;
    if constexpr (Whole) {
      *reinterpret_cast<Vector*>(to) = data;
    } else {
      write_misaligned(to, data, part.bytes);
    }
  }

  /// Of the first packet for these vectors, from the start of their sender's first slot.
  ONESIDE_INLINE unsigned place_of(bool second_shot, unsigned vector) const {
    return 2 * vector - vector % kRow + (second_shot ? grid_.plan.slot(peers_) : 0) +
           grid_.first_pair(step_);
  }

  ONESIDE_INLINE void send(int peer, unsigned place, const Vector* rows) const {
    const Offer offer = offers_.of_peer[peer];
    Parcel::send(offer.slot + place, rows, flag_of(offer));
  }

  /// Fills `data` from those peers of the batch at `place` that are `wanted`.
  ONESIDE_INLINE void receive(int peer, unsigned place, const bool (&wanted)[Peers],
                              Vector (&data)[kBatch]) const {
    const uint32_t flag = flag_of(offers_.own);
    const auto at = [&](int i) {
      return grid_.inbox->pairs() + (grid_.plan.slot(peer + i) + place);
    };
    ONESIDE_NO_UNROLL
    for (int polls = 0;; ++polls) {
      Parcel parcels[Peers];
      ONESIDE_UNROLL
      for (int i = 0; i < Peers; ++i) {
        if (wanted[i]) parcels[i].peek(at(i));
      }
      int missing = -1;
      ONESIDE_UNROLL
      for (int i = 0; i < Peers; ++i) {
        if (!parcels[i].open(flag, data + i) && wanted[i]) missing = i;
      }
      if (missing < 0) return;
      if (polls >= kQuickPolls)
        await_packets(at(missing), Parcel::kCount, flag, area_, step_, call_);
    }
  }

  /// Gives the peers their blocks of the source.
  ONESIDE_INLINE void scatter(bool sliced) const {
    ONESIDE_NO_UNROLL
    for (unsigned n = group_.rank(); nth_batch(n).vector < end_; n += group_.size()) {
      const Batch batch = nth_batch(n);
      Vector data[kBatch];
      ONESIDE_UNROLL
      for (int i = 0; i < kBatch; ++i)
        data[i] = read(peers_part(batch, i, call_.scatters(), sliced));
      ONESIDE_UNROLL
      for (int i = 0; i < Peers; ++i) {
        if (peers_part(batch, i, false, sliced).bytes != 0)
          send(batch.peer + i, place_of(false, batch.vector), data + i);
      }
    }
  }

  /// Reduces vectors of this member's block, and passes them on if there is a second shot.
  template <class AnyReducer>
  ONESIDE_INLINE void combine(AnyReducer reducer, unsigned vector, bool sliced) const {
    const auto mine = [&](int row, bool has_blocks) {
      return own_part(vector, row, has_blocks, sliced);
    };
    if (mine(0, false).bytes == 0) return;
    Vector own[Rows];
    Vector total[Rows];
    ONESIDE_UNROLL
    for (int row = 0; row < Rows; ++row) total[row] = own[row] = read(mine(row, call_.scatters()));
    ONESIDE_NO_UNROLL
    for (int first = 0; first < peers_; first += Peers) {
      bool wanted[Peers];
      Vector data[kBatch];
      ONESIDE_UNROLL
      for (int i = 0; i < Peers; ++i) wanted[i] = first + i < peers_;
      receive(first, place_of(false, vector), wanted, data);
      ONESIDE_UNROLL
      for (int i = 0; i < kBatch; ++i) {
        if (!wanted[i % Peers]) continue;
        // In the order of the ranks, in which this member's own comes after the one before it.
        const int peer = first + i % Peers;
        Vector& sum = total[i / Peers];
        sum = peer == 0 && rank_ != 0 ? data[i] : reducer(sum, data[i]);
        if (peer + 1 == rank_) sum = reducer(sum, own[i / Peers]);
      }
    }
    ONESIDE_NO_UNROLL
    for (int peer = 0; sliced && peer < peers_; ++peer) send(peer, place_of(true, vector), total);
    // A second phase, which follows in any case, takes the result from this member's block.
    ONESIDE_UNROLL
    for (int row = 0; row < Rows; ++row)
      write(mine(row, phases_of(call_, peers_ + 1) == 2), total[row]);
  }

  /// Stores what the peers have sent in the last shot. If the collective only `Moves` data, a row's
  /// first batch also copies this member's own.
  template <bool Moves>
  ONESIDE_INLINE void gather(bool sliced) const {
    const bool from_all = sliced || call_.gathers();
    const bool is_root = call_.root == rank_;
    const int root = is_root ? -1 : call_.root < rank_ ? call_.root : call_.root - 1;
    ONESIDE_NO_UNROLL
    for (unsigned n = group_.rank(); nth_batch(n).vector < end_; n += group_.size()) {
      const Batch batch = nth_batch(n);
      const bool keeps = Moves && (from_all || is_root) && batch.peer == 0;
      bool wanted[Peers];
      Vector data[kBatch];
      Vector own[Rows] = {};
      ONESIDE_UNROLL
      for (int i = 0; keeps && i < Rows; ++i)
        own[i] = read(own_part(batch.vector, i, call_.scatters(), false));
      ONESIDE_UNROLL
      for (int i = 0; i < Peers; ++i) {
        wanted[i] = peers_part(batch, i, from_all, sliced).bytes != 0 &&
                    (from_all || batch.peer + i == root);
      }
      receive(batch.peer, place_of(sliced, batch.vector), wanted, data);
      ONESIDE_UNROLL
      for (int i = 0; i < kBatch; ++i) {
        if (wanted[i % Peers]) write(peers_part(batch, i, from_all, sliced), data[i]);
      }
      ONESIDE_UNROLL
      for (int i = 0; keeps && i < Rows; ++i)
        write(own_part(batch.vector, i, call_.gathers(), false), own[i]);
    }
  }

  Group group_;
  const TeamArea* area_;
  int rank_;
  int peers_;
  const Collective& call_;
  const GridCall& grid_;
  const Offers& offers_;
  uint32_t step_;
  unsigned first_;
  unsigned end_;
};

/// Every group of the set calls this, with `offers` prepared. Unless it returns true, the
/// destination is untouched, and the step is still to be taken. If the `members_have_come`, an
/// earlier kernel has made this PE's offer.
template <class Group, class BlockSet, class AnyReducer>
ONESIDE_INLINE bool run_on_grid(Group group, BlockSet blocks, const Team& team,
                                const Collective& call, AnyReducer reducer, const GridCall& grid,
                                Offers& offers, bool members_have_come = false) {
  const unsigned index = blocks.index();
  const Step step{team.next_step, call};
  if (index == 0 && !members_have_come) offers.make(group, team, step, grid);
  const auto with_share = [&](auto act) {
    const auto of = [&](auto whole) {
      constexpr bool kWhole = decltype(whole)::value;
      if (team.members.size == 2) {
        act(GridShare<GridPlan::kPairRows, 1, kWhole, Group>(group, index, team, call, grid, offers,
                                                             step.number));
      } else {
        act(GridShare<1, GridCall::kPeersInABatch, kWhole, Group>(group, index, team, call, grid,
                                                                  offers, step.number));
      }
    };
    (address_of(call.dest.local) | address_of(call.source.local) | call.bytes) % 16 == 0
        ? of(std::true_type{})
        : of(std::false_type{});
  };
  // Packets that nobody reads must land before the inbox is used again. The fence of the large
  // collective's opening step sees to that, unless an earlier kernel has taken the step.
  const int sending_turn = grid.is_shared || members_have_come ? 1 : 0;
  bool all_offer = true;
  ONESIDE_NO_UNROLL
  for (int turn = 0; turn < 2 && all_offer; ++turn) {
    if (turn == sending_turn) {
      with_share([&](const auto& share) { share.start(reducer); });
    } else {
      all_offer = offers.collect(group, team, step, grid);
    }
  }
  if (all_offer) {
    blocks.begin();
    // The last group to have read the step counts it. Its last thread is the likeliest to be idle.
    uint32_t& groups = team.area->groups_done;
    if (group.rank() == group.size() - 1 &&
        apply({AtomicOp::add, sizeof groups, 1}, &groups) == blocks.count() - 1) {
      store(groups, uint32_t{0});
      store(team.area->steps_taken, step.number + 1);
    }
    with_share([&](const auto& share) { share.finish(reducer); });
    group.sync();
  }
  if (group.rank() == 0 && offers.own.flag != 0) grid.inbox->give_back(blocks);
  return all_offer;
}

}  // namespace oneside
