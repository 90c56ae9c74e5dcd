#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "oneside/primitives/gpu/copy.hpp"
#include "oneside/primitives/reduction.hpp"
#include "oneside/primitives/team.hpp"

// The GPU's reduce loop. A reducer is a type here, so that its operator is compiled in.

namespace oneside {

template <Element E>
struct TypeOf;
#define ONESIDE_TYPE(name, T)    \
  template <>                    \
  struct TypeOf<Element::name> { \
    using Type = T;              \
  }
ONESIDE_TYPE(i8, int8_t);
ONESIDE_TYPE(u8, uint8_t);
ONESIDE_TYPE(i16, int16_t);
ONESIDE_TYPE(u16, uint16_t);
ONESIDE_TYPE(i32, int32_t);
ONESIDE_TYPE(u32, uint32_t);
ONESIDE_TYPE(i64, int64_t);
ONESIDE_TYPE(u64, uint64_t);
ONESIDE_TYPE(f16, Half);
ONESIDE_TYPE(bf16, Bfloat16);
ONESIDE_TYPE(f32, float);
ONESIDE_TYPE(f64, double);
ONESIDE_TYPE(c32, Complex<float>);
ONESIDE_TYPE(c64, Complex<double>);
ONESIDE_TYPE(located, Located);
#undef ONESIDE_TYPE

template <Operator Op, class Pair>
ONESIDE_INLINE Pair combine_half_pairs(Pair a, Pair b) {
  if (Op == Operator::sum) return __hadd2(a, b);
  if (Op == Operator::prod) return __hmul2(a, b);
  return Op == Operator::min ? __hmin2(a, b) : __hmax2(a, b);
}

template <class Lane, Operator Op, bool IsHalfPair = false>
ONESIDE_INLINE Vector combine_lanes(Vector a, Vector b) {
  Lane left[16 / sizeof(Lane)];
  Lane right[16 / sizeof(Lane)];
  memcpy(static_cast<void*>(left), &a, 16);
  memcpy(static_cast<void*>(right), &b, 16);
  ONESIDE_UNROLL
  for (unsigned i = 0; i < 16 / sizeof(Lane); ++i) {
    if constexpr (IsHalfPair)
      left[i] = combine_half_pairs<Op>(left[i], right[i]);
    else
      left[i] = combine_elements<Op>(left[i], right[i]);
  }
  // NOLINTNEXTLINE(bugprone-undefined-memory-manipulation): CUDA's pairs of halves are plain bits.
  memcpy(&a, left, 16);
  return a;
}

template <Element E, Operator Op>
struct Reducer {
  using Type = typename TypeOf<E>::Type;

  ONESIDE_INLINE Vector operator()(Vector a, Vector b) const {
    if constexpr (E == Element::f16)
      return combine_lanes<__half2, Op, true>(a, b);
    else if constexpr (E == Element::bf16)
      return combine_lanes<__nv_bfloat162, Op, true>(a, b);
    else if constexpr (Op >= Operator::bit_and)
      return combine_lanes<uint32_t, Op>(a, b);
    else
      return combine_lanes<Type, Op>(a, b);
  }

  template <unsigned Rows>
  ONESIDE_INLINE void accumulate(Vector (&total)[Rows], const Vector (&next)[Rows]) const {
    ONESIDE_UNROLL
    for (unsigned i = 0; i < Rows; ++i) total[i] = (*this)(total[i], next[i]);
  }

  /// Of an element.
  ONESIDE_INLINE constexpr int width() const { return sizeof(Type); }
  ONESIDE_INLINE constexpr int alignment() const { return alignof(Type); }
};

/// Stores the elements of `v` that fall in [0, bytes) when it starts at `at`.
ONESIDE_INLINE void store_clipped(char* to, int64_t at, int64_t bytes, Vector v, int alignment) {
  if (at >= 0 && at + 16 <= bytes && address_of(to + at) % 4 == 0)
    return store_part(to + at, v, 16);
  const int first = at < 0 ? static_cast<int>(-at) : 0;
  const int end = static_cast<int>(lesser<int64_t>(bytes - at, 16));
  ONESIDE_NO_UNROLL
  for (int byte = first; byte < end; byte += alignment) {
    const uint64_t low = uint64_t{v.word[1]} << 32 | v.word[0];
    const uint64_t high = uint64_t{v.word[3]} << 32 | v.word[2];
    store_word(to + at + byte, (byte < 8 ? low : high) >> 8 * (byte % 8), alignment);
  }
}

/// Whether a group's warps pass results from lane to lane, to store whole vectors to a destination
/// that is aligned otherwise than the source. That takes whole warps, and launch bounds: without
/// them a kernel would get more than the 64 registers that a block of 1,024 threads can have.
template <class Group>
inline constexpr bool kShiftsResults = false;

/// The last lanes of such a warp only supply the others. One would do; two keep the warp to whole
/// sectors of 32 bytes.
inline constexpr int kSupplyingLanes = 2;

/// The sixteen bytes that start `shift` bytes into `v` and run on into the next lane's.
ONESIDE_INLINE Vector straddle_lanes(Vector v, unsigned shift) {
  Vector next;
  ONESIDE_UNROLL
  for (int w = 0; w < 4; ++w) next.word[w] = __shfl_down_sync(~0U, v.word[w], 1);
  return Window<Vector>{{v, next}}.at(shift);
}

/// With more than two, Clang's kernels pass the 64 registers that a block of 1,024 threads can
/// have.
#ifdef __clang__
inline constexpr unsigned kReducedRows = 2;
#else
inline constexpr unsigned kReducedRows = kInFlight;
#endif

/// Combines `bytes` of every member's `source`, and stores them to the `dest` of `targets` members,
/// starting with this one.
///
/// It loads whole aligned vectors, so it may read a few bytes on either side; the heap has them.
template <class Group, class AnyReducer>
ONESIDE_INLINE void reduce_range(Group group, AnyReducer reducer, const Members& members,
                                 Symmetric dest, Symmetric source, int64_t bytes, int targets) {
  const int lead = address_of(source.local) % 16;
  // A complex number may be aligned to half its size, and then aligned vectors would split it.
  const bool split = reducer.alignment() < reducer.width() && (lead & (reducer.width() - 1)) != 0;
  const auto read = [&](const char* from, int64_t at, int offset) {
    if (!split) return load_vector(reinterpret_cast<const Vector*>(from + offset));
    Vector v = {};
    ONESIDE_UNROLL
    for (int w = 0; w < 4; ++w) {
      if (at + offset + 4 * w < bytes) v.word[w] = load_word(from + offset + 4 * w, 4);
    }
    return v;
  };

  const int first = split ? 0 : -lead;
  const int shift = kShiftsResults<Group> ? -(address_of(dest.local) + first) % 16 : 0;
  const int suppliers = shift != 0 ? kSupplyingLanes : 0;
  const int step = 16 * (kWarpSize - suppliers);
  // A shifted result starts later than its source, so the first may need a vector ahead of that.
  const int start = first - (first + shift > 0 ? 16 : 0);

  // A tile has kReducedRows rows of a vector for each lane of a warp, and a thread takes a column
  // at a time. That puts its accesses at fixed offsets, which saves their address registers.
  ONESIDE_NO_UNROLL
  for (size_t column = group.rank();; column += group.size()) {
    const int lane = column % kWarpSize;
    const int64_t tile = start + static_cast<int64_t>(column / kWarpSize) * kReducedRows * step;
    if (tile >= bytes) return;
    const int64_t at = tile + 16 * lane;
    const int ahead = static_cast<int>(lesser<int64_t>(bytes - at, kReducedRows * step));
    const auto is_inside = [&](int i) {
      return i * step < ahead && (!kShiftsResults<Group> || i > 0 || at > -16);
    };
    Vector total[kReducedRows] = {};
    const char* from = opaque(source.at(members.distance(0)) + at);
    ONESIDE_UNROLL
    for (int i = 0; i < int{kReducedRows}; ++i) {
      if (is_inside(i)) total[i] = read(from, at, i * step);
    }
    ONESIDE_NO_UNROLL
    for (int member = 1; member < members.size; ++member) {
      Vector next[kReducedRows] = {};
      from = opaque(source.at(members.distance(member)) + at);
      ONESIDE_UNROLL
      for (int i = 0; i < int{kReducedRows}; ++i) {
        if (is_inside(i)) next[i] = read(from, at, i * step);
      }
      reducer.accumulate(total, next);
    }
    if (shift != 0) {
      ONESIDE_UNROLL
      for (Vector& v : total) v = straddle_lanes(v, shift);
      if (lane + kSupplyingLanes >= int{kWarpSize}) continue;
    }
    const int64_t left = bytes - at - shift;
    const bool is_whole = at + shift >= 0 && (left >= kReducedRows * step || left % 16 == 0) &&
                          (address_of(dest.local) + at + shift) % 16 == 0;
    ONESIDE_NO_UNROLL
    for (int target = 0; target < targets; ++target) {
      char* const to = dest.at(members.distance(members.after(target)));
      if (is_whole) {
        ONESIDE_UNROLL
        for (int i = 0; i < int{kReducedRows}; ++i) {
          if (i * step + shift < ahead)
            *reinterpret_cast<Vector*>(to + at + shift + i * step) = total[i];
        }
        continue;
      }
      // The vectors go round through the first, so that this long code is here once.
      ONESIDE_NO_UNROLL
      for (int offset = 0; offset != kReducedRows * step; offset += step) {
        const Vector next = total[0];
        if (offset < ahead)
          store_clipped(to, at + shift + offset, bytes, next, reducer.alignment());
        ONESIDE_UNROLL
        for (unsigned i = 1; i < kReducedRows; ++i) total[i - 1] = total[i];
        total[kReducedRows - 1] = next;
      }
    }
  }
}

}  // namespace oneside
