#pragma once

#include "oneside/primitives/ll_collective.hpp"

// The packets in a GridInbox. Each is sixteen indivisible bytes: three words of data, and last the
// flag of this use of the inbox. So a packet that has arrived says so itself.

namespace oneside {

#if ONESIDE_ON_GPU && __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1204

ONESIDE_INLINE WordPair load_packet(const WordPair* from) {
  WordPair pair;
  asm volatile("{ .reg .b128 p; ld.relaxed.sys.global.b128 p, [%2]; mov.b128 {%0, %1}, p; }"
               : "=l"(pair.first), "=l"(pair.second)
               : "l"(from)
               : "memory");
  return pair;
}

ONESIDE_INLINE void store_packet(WordPair* to, WordPair pair) {
  asm volatile(
      "{ .reg .b128 p; mov.b128 p, {%1, %2}; st.relaxed.sys.global.b128 [%0], p; }" ::"l"(to),
      "l"(pair.first), "l"(pair.second)
      : "memory");
}

#else

// Before CUDA 12.4, PTX has only this way to name the same instructions. A CPU stores the flag last
// and loads it first.

ONESIDE_INLINE WordPair load_packet(const WordPair* from) {
  if (ONESIDE_ON_GPU) return load_pair(from);
  const uint64_t second = load(from->second);
  return {load(from->first), second};
}

ONESIDE_INLINE void store_packet(WordPair* to, WordPair pair) { store_pair(to, pair); }

#endif

/// The packets that carry `Vectors` vectors. They lie `Pitch` apart, so that a warp's stores fill
/// whole lines.
template <int Vectors, int Pitch>
struct Packets {
  static constexpr int kCount = (4 * Vectors + 2) / 3;

  WordPair packets[kCount] = {};

  static ONESIDE_INLINE void send(WordPair* to, const Vector* data, uint32_t flag) {
    const auto word = [&](int n) -> uint64_t {
      return n < 4 * Vectors ? data[n / 4].word[n % 4] : 0;
    };
    ONESIDE_UNROLL
    for (int i = 0; i < kCount; ++i) {
      store_packet(to + i * Pitch,
                   {word(3 * i) | word(3 * i + 1) << 32, word(3 * i + 2) | uint64_t{flag} << 32});
    }
  }

  ONESIDE_INLINE void peek(const WordPair* at) {
    ONESIDE_UNROLL
    for (int i = 0; i < kCount; ++i) packets[i] = load_packet(at + i * Pitch);
  }

  /// Takes the data out, and tells whether all of it is of this use.
  ONESIDE_INLINE bool open(uint32_t flag, Vector* data) const {
    ONESIDE_UNROLL
    for (int n = 0; n < 4 * Vectors; ++n) {
      const WordPair packet = packets[n / 3];
      data[n / 4].word[n % 4] =
          static_cast<uint32_t>(n % 3 == 2 ? packet.second : packet.first >> 32 * (n % 3));
    }
    uint32_t wrong = 0;
    ONESIDE_UNROLL
    for (const WordPair packet : packets)
      wrong |= static_cast<uint32_t>(packet.second >> 32) ^ flag;
    return wrong == 0;
  }
};

}  // namespace oneside
