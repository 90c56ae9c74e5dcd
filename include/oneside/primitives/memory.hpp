#pragma once

#include "oneside/primitives/processor.hpp"

// Loads, stores and fences on symmetric memory, always at system scope. A word is 1, 2, 4 or 8
// aligned bytes and is never torn.
//
// On CPUs every such load acquires and every store releases. That is free on x86, and it lets
// ThreadSanitizer, which ignores fences, follow the protocols.

namespace oneside {

/// Sixteen bytes, the widest access of a GPU thread.
struct alignas(16) Vector {
  uint32_t word[4];
};

/// Two words that are loaded or stored together, though only each is indivisible.
struct alignas(16) WordPair {
  uint64_t first;
  uint64_t second;
};

#if ONESIDE_ON_GPU

#define ONESIDE_DEFINE_LOAD(name, order)                                                           \
  ONESIDE_INLINE uint64_t name(const void* from, unsigned width) {                                 \
    uint64_t wide;                                                                                 \
    uint32_t narrow;                                                                               \
    if (width == 8) {                                                                              \
      asm volatile("ld." order ".sys.global.u64 %0, [%1];" : "=l"(wide) : "l"(from) : "memory");   \
      return wide;                                                                                 \
    }                                                                                              \
    if (width == 4) {                                                                              \
      asm volatile("ld." order ".sys.global.u32 %0, [%1];" : "=r"(narrow) : "l"(from) : "memory"); \
    } else if (width == 2) {                                                                       \
      asm volatile("ld." order ".sys.global.u16 %0, [%1];" : "=r"(narrow) : "l"(from) : "memory"); \
    } else {                                                                                       \
      asm volatile("ld." order ".sys.global.u8 %0, [%1];" : "=r"(narrow) : "l"(from) : "memory");  \
    }                                                                                              \
    return narrow;                                                                                 \
  }
// NOLINTBEGIN(bugprone-branch-clone): the instructions differ.
ONESIDE_DEFINE_LOAD(load_word, "relaxed")
ONESIDE_DEFINE_LOAD(acquire_word, "acquire")
#undef ONESIDE_DEFINE_LOAD

ONESIDE_INLINE void store_word(void* to, uint64_t bits, unsigned width) {
  const auto narrow = static_cast<uint32_t>(bits);
  if (width == 8) {
    asm volatile("st.relaxed.sys.global.u64 [%0], %1;" ::"l"(to), "l"(bits) : "memory");
  } else if (width == 4) {
    asm volatile("st.relaxed.sys.global.u32 [%0], %1;" ::"l"(to), "r"(narrow) : "memory");
  } else if (width == 2) {
    asm volatile("st.relaxed.sys.global.u16 [%0], %1;" ::"l"(to), "r"(narrow) : "memory");
  } else {
    asm volatile("st.relaxed.sys.global.u8 [%0], %1;" ::"l"(to), "r"(narrow) : "memory");
  }
}
// NOLINTEND(bugprone-branch-clone)

ONESIDE_INLINE Vector load_vector(const Vector* from) {
  Vector v;
  asm volatile("ld.relaxed.sys.global.v4.u32 {%0, %1, %2, %3}, [%4];"
               : "=r"(v.word[0]), "=r"(v.word[1]), "=r"(v.word[2]), "=r"(v.word[3])
               : "l"(from)
               : "memory");
  return v;
}

ONESIDE_INLINE WordPair load_pair(const WordPair* from) {
  WordPair pair;
  asm volatile("ld.relaxed.sys.global.v2.u64 {%0, %1}, [%2];"
               : "=l"(pair.first), "=l"(pair.second)
               : "l"(from)
               : "memory");
  return pair;
}

ONESIDE_INLINE void store_pair(WordPair* to, WordPair pair) {
  asm volatile("st.relaxed.sys.global.v2.u64 [%0], {%1, %2};" ::"l"(to), "l"(pair.first),
               "l"(pair.second)
               : "memory");
}

// Fences that only release or only acquire need Hopper and CUDA 12.8. The first leaves the
// first-level cache alone, and the second only empties it.
#if __CUDA_ARCH__ >= 900 && __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1208
inline constexpr bool kCheapAcquireFence = true;
#define ONESIDE_FENCE(order) "fence." order ".sys;"
#else
inline constexpr bool kCheapAcquireFence = false;
#define ONESIDE_FENCE(order) "fence.acq_rel.sys;"
#endif

/// Whoever sees a later store of this thread also sees its earlier ones, and those of the threads
/// that it has synchronised with.
ONESIDE_INLINE void release_fence() { asm volatile(ONESIDE_FENCE("release")::: "memory"); }

/// Makes this thread's earlier loads and atomics acquire.
ONESIDE_INLINE void acquire_fence() { asm volatile(ONESIDE_FENCE("acquire")::: "memory"); }
#undef ONESIDE_FENCE

/// One look of a wait. The last, followed by end_polling(), acquires.
ONESIDE_INLINE uint64_t poll_word(const void* from, unsigned width) {
  return kCheapAcquireFence ? load_word(from, width) : acquire_word(from, width);
}

ONESIDE_INLINE void end_polling() {
  if (kCheapAcquireFence) acquire_fence();
}

/// A full fence: earlier stores have arrived, and earlier loads have acquired, before any later
/// access starts.
ONESIDE_INLINE void complete_stores() { asm volatile("fence.sc.sys;" ::: "memory"); }

/// Of a word of 4 or 8 bytes that has had its last value since before any thread of this GPU first
/// loaded it, or its neighbours, this way. It may come from the first-level cache.
ONESIDE_INLINE uint64_t load_settled_word(const void* from, unsigned width) {
  uint64_t wide;
  uint32_t narrow;
  if (width == 4) {
    asm volatile("ld.global.u32 %0, [%1];" : "=r"(narrow) : "l"(from) : "memory");
    return narrow;
  }
  asm volatile("ld.global.u64 %0, [%1];" : "=l"(wide) : "l"(from) : "memory");
  return wide;
}

/// Acquires and releases among this GPU's threads, for memory that no other processor shares.
ONESIDE_INLINE void local_fence() { asm volatile("fence.acq_rel.gpu;" ::: "memory"); }

#else

/// Calls `act` with a zero of the unsigned type that is `width` bytes wide.
template <class Act>
inline auto with_word_type(unsigned width, Act act) {
  if (width == 8) return act(uint64_t{});
  if (width == 4) return act(uint32_t{});
  if (width == 2) return act(uint16_t{});
  return act(uint8_t{});
}

inline uint64_t acquire_word(const void* from, unsigned width) {
  return with_word_type(width, [=](auto zero) -> uint64_t {
    return __atomic_load_n(static_cast<const decltype(zero)*>(from), __ATOMIC_ACQUIRE);
  });
}

inline uint64_t load_word(const void* from, unsigned width) { return acquire_word(from, width); }

inline uint64_t poll_word(const void* from, unsigned width) { return acquire_word(from, width); }
inline void end_polling() {}
inline void acquire_fence() {}
inline void local_fence() {}
inline uint64_t load_settled_word(const void* from, unsigned width) {
  return load_word(from, width);
}

inline void store_word(void* to, uint64_t bits, unsigned width) {
  with_word_type(width, [=](auto zero) {
    using Word = decltype(zero);
    __atomic_store_n(static_cast<Word*>(to), static_cast<Word>(bits), __ATOMIC_RELEASE);
  });
}

inline WordPair load_pair(const WordPair* from) {
  return {load_word(&from->first, 8), load_word(&from->second, 8)};
}

inline void store_pair(WordPair* to, WordPair pair) {
  store_word(&to->first, pair.first, 8);
  store_word(&to->second, pair.second, 8);
}

#ifdef __SANITIZE_THREAD__
inline void release_fence() {}
inline void complete_stores() {}
#else
inline void release_fence() { __atomic_thread_fence(__ATOMIC_RELEASE); }
inline void complete_stores() { __atomic_thread_fence(__ATOMIC_SEQ_CST); }
#endif

/// Earlier stores, to a device's registers too, have left before any later one does.
inline void flush_to_devices() {
#if defined(__x86_64__)
  asm volatile("sfence" ::: "memory");
#elif defined(__aarch64__)
  asm volatile("dsb st" ::: "memory");
#else
  complete_stores();
#endif
}

#endif

template <class Word>
ONESIDE_INLINE Word load(const Word& word) {
  return from_bits<Word>(load_word(&word, sizeof(Word)));
}

template <class Word>
ONESIDE_INLINE Word load_settled(const Word& word) {
  return from_bits<Word>(load_settled_word(&word, sizeof(Word)));
}

template <class Word>
ONESIDE_INLINE void store(Word& word, Word value) {
  store_word(&word, to_bits(value), sizeof(Word));
}

}  // namespace oneside
