#pragma once

#include "oneside/primitives/group.hpp"
#include "oneside/primitives/memory.hpp"

// The GPU's copy loops. A group's rate is its bytes in flight over the memory's latency, so each
// thread issues kInFlight loads before its first store. More would cost every kernel registers.

namespace oneside {

inline constexpr unsigned kInFlight = 4;

/// Reads any memory of this PE: global, shared, pinned or a thread's stack.
struct FromLocal {
  template <class Unit>
  static ONESIDE_INLINE Unit read(const Unit* from) {
    return *from;
  }
};

/// Reads symmetric memory, past the caches that a peer's stores do not reach.
struct FromSymmetric {
  template <class Word>
  static ONESIDE_INLINE Word read(const Word* from) {
    return load(*from);
  }
  static ONESIDE_INLINE Vector read(const Vector* from) { return load_vector(from); }
};

/// Calls `act` with a zero of the widest word that divides `bits`.
template <class Act>
ONESIDE_INLINE void with_widest_word(unsigned bits, Act act) {
  if (bits % 8 == 0) return act(uint64_t{});
  if (bits % 4 == 0) return act(uint32_t{});
  if (bits % 2 == 0) return act(uint16_t{});
  act(uint8_t{});
}

/// Copies `count` units that lie `to_step` and `from_step` units apart.
template <class Source, class Group, class Unit>
ONESIDE_INLINE void copy_units(Group group, Unit* to, const Unit* from, size_t count,
                               int64_t to_step = 1, int64_t from_step = 1) {
  const unsigned threads = group.size();
  to += group.rank() * to_step;
  from += group.rank() * from_step;
  ONESIDE_NO_UNROLL
  for (int64_t left = count - group.rank(); left > 0; left -= kInFlight * threads) {
    const auto now = static_cast<unsigned>(lesser<int64_t>(left, kInFlight * threads));
    Unit held[kInFlight];
    ONESIDE_UNROLL
    for (unsigned i = 0; i < kInFlight; ++i) {
      if (i * threads < now) held[i] = Source::read(from + i * threads * from_step);
    }
    ONESIDE_UNROLL
    for (unsigned i = 0; i < kInFlight; ++i) {
      if (i * threads < now) to[i * threads * to_step] = held[i];
    }
    to += kInFlight * threads * to_step;
    from += kInFlight * threads * from_step;
  }
}

/// The sixteen bytes that start `shift` bytes into `low` and run on into `high`.
ONESIDE_INLINE Vector straddle(Vector low, Vector high, unsigned shift) {
  uint32_t w[8];
  ONESIDE_UNROLL
  for (int i = 0; i < 4; ++i) w[i] = low.word[i], w[i + 4] = high.word[i];
  ONESIDE_UNROLL
  for (int i = 0; i < 6; ++i) w[i] = (shift & 8) != 0 ? w[i + 2] : w[i];
  ONESIDE_UNROLL
  for (int i = 0; i < 5; ++i) w[i] = (shift & 4) != 0 ? w[i + 1] : w[i];
  Vector result;
  ONESIDE_UNROLL
  for (int i = 0; i < 4; ++i) result.word[i] = __funnelshift_r(w[i], w[i + 1], 8 * shift);
  return result;
}

// The next two fill `count` vectors from the bytes that start `shift` bytes into `from`, with
// aligned accesses alone. They read count + 1 vectors.

/// Each lane loads one vector and borrows the next from its neighbour; the last lane only lends.
template <class Source, class Group>
ONESIDE_INLINE void copy_shifted_by_warps(Group group, Vector* to, const Vector* from, size_t count,
                                          unsigned shift) {
  constexpr int kRow = kWarpSize - 1;
  constexpr int kTile = kInFlight * kRow;
  const unsigned warp = group.rank() / kWarpSize;
  const unsigned step = group.size() / kWarpSize * kTile;
  const int lane = group.rank() % kWarpSize;
  if (warp * kTile >= step) return;  // A partial warp.
  to += warp * kTile + lane;
  from += warp * kTile + lane;
  ONESIDE_NO_UNROLL
  for (int64_t left = count - warp * kTile; left > 0; left -= step, to += step, from += step) {
    const int ahead = static_cast<int>(lesser<int64_t>(left, kTile)) - lane;
    Vector held[kInFlight] = {};
    ONESIDE_UNROLL
    for (int i = 0; i < int{kInFlight}; ++i) {
      if (i * kRow <= ahead) held[i] = Source::read(from + i * kRow);
    }
    ONESIDE_UNROLL
    for (int i = 0; i < int{kInFlight}; ++i) {
      Vector next;
      ONESIDE_UNROLL
      for (int w = 0; w < 4; ++w) next.word[w] = __shfl_down_sync(~0U, held[i].word[w], 1);
      if (lane < kRow && i * kRow < ahead) to[i * kRow] = straddle(held[i], next, shift);
    }
  }
}

/// Each thread loads a run of vectors and stores one fewer.
template <class Source, class Group>
ONESIDE_INLINE void copy_shifted_by_threads(Group group, Vector* to, const Vector* from,
                                            size_t count, unsigned shift) {
  constexpr int kRun = kInFlight - 1;
  const unsigned step = group.size() * kRun;
  to += group.rank() * kRun;
  from += group.rank() * kRun;
  ONESIDE_NO_UNROLL
  for (int64_t left = count - group.rank() * kRun; left > 0;
       left -= step, to += step, from += step) {
    const int ahead = static_cast<int>(lesser<int64_t>(left, kRun));
    Vector held[kInFlight];
    ONESIDE_UNROLL
    for (int i = 0; i <= kRun; ++i) {
      if (i <= ahead) held[i] = Source::read(from + i);
    }
    ONESIDE_UNROLL
    for (int i = 0; i < kRun; ++i) {
      if (i < ahead) to[i] = straddle(held[i], held[i + 1], shift);
    }
  }
}

/// Copies `bytes` in words, but for `gap` further bytes after the first `head`.
template <class Source, class Group>
ONESIDE_INLINE void copy_edges(Group group, char* to, const char* from, unsigned bytes,
                               unsigned head, size_t gap, unsigned alignment) {
  with_widest_word(alignment, [&](auto zero) {
    using Word = decltype(zero);
    const unsigned step = group.size() * sizeof(Word);
    const auto place = [&](unsigned at) { return at < head ? at : at + gap; };
    ONESIDE_NO_UNROLL
    for (unsigned at = group.rank() * sizeof(Word); at < bytes; at += 2 * step) {
      const bool both = at + step < bytes;
      const Word first = Source::read(reinterpret_cast<const Word*>(from + place(at)));
      const Word second =
          both ? Source::read(reinterpret_cast<const Word*>(from + place(at + step))) : 0;
      *reinterpret_cast<Word*>(to + place(at)) = first;
      if (both) *reinterpret_cast<Word*>(to + place(at + step)) = second;
    }
  });
}

/// Any size at any alignment. It touches no byte outside the two ranges.
template <class Source, class Group>
ONESIDE_OUTLINE void copy_uneven(Group group, char* to, const char* from, size_t bytes) {
  const auto alignment = static_cast<unsigned>(address_of(to) | address_of(from) | bytes);
  const auto shift = static_cast<unsigned>(address_of(from) - address_of(to)) % 16;
  unsigned head = -static_cast<unsigned>(address_of(to)) % 16;
  if (head < shift) head += 16;
  const unsigned margin = head + (16 - shift) % 16;
  const size_t vectors = bytes > margin ? (bytes - margin) / 16 : 0;
  copy_edges<Source>(from_the_end(group), to, from, bytes - 16 * vectors, head, 16 * vectors,
                     alignment);
  if (vectors == 0) return;

  auto* const body_to = reinterpret_cast<Vector*>(to + head);
  const auto* const body_from = reinterpret_cast<const Vector*>(from + head - shift);
  if (shift == 0) {
    copy_units<Source>(group, body_to, body_from, vectors);
  } else if (group.size() >= kWarpSize) {
    copy_shifted_by_warps<Source>(group, body_to, body_from, vectors, shift);
  } else {
    copy_shifted_by_threads<Source>(group, body_to, body_from, vectors, shift);
  }
}

/// Each thread of `group` copies its part, without waiting for the others.
template <class Source, class Group>
ONESIDE_INLINE void copy(Group group, void* to, const void* from, size_t bytes) {
  const auto alignment = static_cast<unsigned>(address_of(to) | address_of(from) | bytes);
  if (alignment % 16 == 0) {
    copy_units<Source>(group, static_cast<Vector*>(to), static_cast<const Vector*>(from),
                       bytes / 16);
  } else if (alignment % 8 == 0 && bytes <= 8 * group.size()) {
    if (8 * group.rank() < bytes) {
      static_cast<uint64_t*>(to)[group.rank()] =
          Source::read(static_cast<const uint64_t*>(from) + group.rank());
    }
  } else {
    copy_uneven<Source>(group, static_cast<char*>(to), static_cast<const char*>(from), bytes);
  }
  asm volatile("" ::: "memory");
}

/// Copies `count` elements of `width` bytes; the strides count elements.
template <class Source, class Group>
ONESIDE_OUTLINE void copy_strided(Group group, void* to, const void* from, int64_t to_stride,
                                  int64_t from_stride, size_t count, unsigned width) {
  with_widest_word(
      static_cast<unsigned>(address_of(to) | address_of(from)) | width, [&](auto zero) {
        using Word = decltype(zero);
        const int words = width / sizeof(Word);
        ONESIDE_NO_UNROLL
        for (int w = 0; w < words; ++w) {
          copy_units<Source>(group, static_cast<Word*>(to) + w, static_cast<const Word*>(from) + w,
                             count, to_stride * words, from_stride * words);
        }
      });
}

/// The first `bytes` of a vector, 1 to 16, from or to any address. The rest loads as zero.
ONESIDE_INLINE Vector load_part(const char* from, unsigned bytes) {
  const auto alignment = static_cast<unsigned>(address_of(from)) | bytes;
  if (alignment % 16 == 0) return *reinterpret_cast<const Vector*>(from);
  Vector part = {};
  ONESIDE_UNROLL
  for (unsigned w = 0; w < 4; ++w) {
    if (alignment % 4 == 0 && 4 * w < bytes)
      part.word[w] = reinterpret_cast<const uint32_t*>(from)[w];
  }
  if (alignment % 4 == 0) return part;
  ONESIDE_UNROLL
  for (unsigned b = 0; b < 16; ++b) {
    if (b < bytes) part.word[b / 4] |= uint32_t{static_cast<uint8_t>(from[b])} << 8 * (b % 4);
  }
  return part;
}

ONESIDE_INLINE void store_part(char* to, Vector part, unsigned bytes) {
  const auto alignment = static_cast<unsigned>(address_of(to)) | bytes;
  if (alignment % 16 == 0) {
    *reinterpret_cast<Vector*>(to) = part;
  } else if (alignment % 4 == 0) {
    ONESIDE_UNROLL
    for (unsigned w = 0; w < 4; ++w) {
      if (4 * w < bytes) reinterpret_cast<uint32_t*>(to)[w] = part.word[w];
    }
  } else {
    ONESIDE_UNROLL
    for (unsigned b = 0; b < 16; ++b) {
      if (b < bytes) to[b] = static_cast<char>(part.word[b / 4] >> 8 * (b % 4));
    }
  }
}

}  // namespace oneside
