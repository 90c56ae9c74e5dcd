#pragma once

#include <type_traits>

#include "oneside/primitives/large_collective.hpp"
#include "runtime/gpu/kernel_entry.cuh"
#include "runtime/gpu/kernel_launch.hpp"

// A large collective's work on aligned buffers, in the library's own kernels. These have a fixed
// block and 64 registers to spend, so they keep more in flight than a program's kernel could.

namespace oneside {

/// The kKernelThreads threads of one block of a large collective.
struct FullBlock : Block {
  ONESIDE_INLINE unsigned rank() const { return threadIdx.x; }
  ONESIDE_INLINE unsigned size() const { return kKernelThreads; }
};

/// The same, for what the loops here leave to those of the primitives.
struct ShiftingBlock : FullBlock {};

template <>
inline constexpr bool kShiftsResults<ShiftingBlock> = true;

/// Reads what a handshake has acquired, which needs no load at system scope.
struct FromAcquired {
  static ONESIDE_INLINE Vector read(const Vector* from) {
    const uint4 v = __ldcg(reinterpret_cast<const uint4*>(from));
    return {{v.x, v.y, v.z, v.w}};
  }
};

/// One thread's vectors of a tile, of which `left` vectors remain from its first.
struct Column {
  static constexpr int kTileVectors = kInFlight * kKernelThreads;

  Vector rows[kInFlight] = {};

  template <class Source>
  static ONESIDE_INLINE Column read(const char* from, int left) {
    Column column;
    ONESIDE_UNROLL
    for (int i = 0; i < int{kInFlight}; ++i) {
      const int at = i * int{kKernelThreads};
      if (at < left) column.rows[i] = Source::read(reinterpret_cast<const Vector*>(from) + at);
    }
    return column;
  }

  ONESIDE_INLINE void write(char* to, int left) const {
    ONESIDE_UNROLL
    for (int i = 0; i < int{kInFlight}; ++i) {
      const int at = i * int{kKernelThreads};
      if (at < left) reinterpret_cast<Vector*>(to)[at] = rows[i];
    }
  }
};

/// Calls `act(at, left)` for each Column of this thread in `bytes`, a multiple of 16.
template <class Act>
ONESIDE_INLINE void for_each_column(int64_t bytes, Act act) {
  ONESIDE_NO_UNROLL
  for (int64_t at = 16 * threadIdx.x; at < bytes; at += 16 * Column::kTileVectors)
    act(at, static_cast<int>(lesser<int64_t>((bytes - at) / 16, Column::kTileVectors)));
}

/// Where every member gets the same bytes, they are read once and not once for each.
template <class BlockSet>
ONESIDE_INLINE void do_share(FullBlock, BlockSet blocks, const Members& members,
                             const Collective& call, NoReducer none, int phase) {
  const bool is_sending =
      call.kind == CollectiveKind::fcollect ||
      (call.kind == CollectiveKind::broadcast &&
       (phase == 1 || (members.rank == call.root && phases_of(call, members.size) == 1)));
  const Piece piece = piece_for(members, call, phase, members.rank);
  const Symmetric dest{call.dest.local + piece.to, call.dest.stride};
  if (!is_sending || (address_of(dest.local) | address_of(piece.from) | piece.bytes) % 16 != 0)
    return do_share(Block{}, blocks, members, call, none, phase);
  const Span mine = part_of(piece.bytes, blocks.index(), blocks.count());
  const int targets = dest.local == piece.from ? members.size - 1 : members.size;
  for_each_column(mine.size, [&](int64_t at, int left) {
    const Column column = Column::read<FromLocal>(piece.from + mine.begin + at, left);
    ONESIDE_NO_UNROLL
    for (int place = 1; place <= targets; ++place)
      column.write(dest.at(members.distance(members.after(place))) + mine.begin + at, left);
  });
}

/// Reads two members at a time. The order of combining is that of the primitive.
template <class AnyReducer>
ONESIDE_INLINE void reduce_columns(AnyReducer reducer, const Members& members, Symmetric dest,
                                   Symmetric source, int64_t bytes, int targets) {
  for_each_column(bytes, [&](int64_t at, int left) {
    const auto column_of = [&](int member) {
      return Column::read<FromAcquired>(source.at(members.distance(member)) + at, left);
    };
    Column total = column_of(0);
    ONESIDE_NO_UNROLL
    for (int member = 1; member < members.size; member += 2) {
      const Column first = column_of(member);
      const bool has_second = member + 1 < members.size;
      const Column second = has_second ? column_of(member + 1) : Column{};
      reducer.accumulate(total.rows, first.rows);
      if (has_second) reducer.accumulate(total.rows, second.rows);
    }
    ONESIDE_NO_UNROLL
    for (int place = 0; place < targets; ++place)
      total.write(dest.at(members.distance(members.after(place))) + at, left);
  });
}

/// Whether the kernel that looks its operator up has a copy of that loop for this one. Each copy
/// slows init, and those for narrow elements are the longest.
template <class AnyReducer>
inline constexpr bool kHasOwnLoop = false;
template <Element E, Operator Op>
inline constexpr bool kHasOwnLoop<Reducer<E, Op>> = sizeof(typename TypeOf<E>::Type) >= 4 &&
                                                    (Op == Operator::min || Op == Operator::max);

template <class AnyReducer>
ONESIDE_INLINE void reduce_range(FullBlock, AnyReducer reducer, const Members& members,
                                 Symmetric dest, Symmetric source, int64_t bytes, int targets) {
  if ((address_of(dest.local) | address_of(source.local) | bytes) % 16 == 0) {
    if constexpr (std::is_same_v<AnyReducer, AnyReduction>) {
      bool is_done = false;
      with_reducer(reducer.reduction, [&](auto known) {
        if constexpr (kHasOwnLoop<decltype(known)>) {
          reduce_columns(known, members, dest, source, bytes, targets);
          is_done = true;
        }
      });
      if (is_done) return;
    } else {
      return reduce_columns(reducer, members, dest, source, bytes, targets);
    }
  }
  reduce_range(ShiftingBlock{}, reducer, members, dest, source, bytes, targets);
}

}  // namespace oneside
