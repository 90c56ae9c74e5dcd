#pragma once

#include "oneside/primitives/backoff.hpp"

// Tests and waits on words in this PE's memory. One that succeeds has acquired: what the writer
// released before that word is visible.

namespace oneside {

/// The values are NVSHMEM's.
enum class Compare : uint8_t { equal, unequal, greater, at_most, less, at_least };

inline constexpr size_t kNoIndex = ~size_t{0};

struct WaitSet {
  const void* words;
  size_t count;
  uint8_t width;
  bool is_signed;
  Compare compare;
  uint64_t operand;
  const void* operands = nullptr;  ///< One for each word, in place of `operand`.
  const int* excluded = nullptr;   ///< Nonzero leaves a word out.
  const char* call = nullptr;

  ONESIDE_INLINE bool includes(size_t i) const { return excluded == nullptr || excluded[i] == 0; }
  ONESIDE_INLINE const void* word(size_t i) const {
    return static_cast<const char*>(words) + i * width;
  }
  ONESIDE_INLINE uint64_t operand_of(size_t i) const {
    if (operands == nullptr) return operand;
    if (width == 8) return static_cast<const uint64_t*>(operands)[i];
    if (width == 4) return static_cast<const uint32_t*>(operands)[i];
    return static_cast<const uint16_t*>(operands)[i];
  }

  ONESIDE_INLINE bool holds(uint64_t seen, uint64_t wanted) const {
    // With the sign bit flipped, signed values order as unsigned ones.
    const uint64_t flip = is_signed ? uint64_t{1} << (8U * width - 1) % 64 : 0;
    switch (compare) {
      case Compare::equal: return seen == wanted;
      case Compare::unequal: return seen != wanted;
      case Compare::greater: return (seen ^ flip) > (wanted ^ flip);
      case Compare::at_most: return (seen ^ flip) <= (wanted ^ flip);
      case Compare::less: return (seen ^ flip) < (wanted ^ flip);
      default: return (seen ^ flip) >= (wanted ^ flip);
    }
  }
  ONESIDE_INLINE bool satisfied(size_t i) const {
    return holds(acquire_word(word(i), width), operand_of(i));
  }

  /// The first word that is in the set, or kNoIndex.
  ONESIDE_INLINE size_t first() const {
    for (size_t i = 0; i < count; ++i) {
      if (includes(i)) return i;
    }
    return kNoIndex;
  }

  /// The comparison in byte 0, the width in byte 1 and the signedness in byte 2.
  ONESIDE_INLINE uint32_t code() const {
    return static_cast<uint32_t>(compare) | width << 8 | is_signed << 16;
  }
  ONESIDE_INLINE WaitInfo awaited(WaitKind kind, size_t i) const {
    return {word(i), operand_of(i), count, code(), count == 1 ? WaitKind::word : kind, call};
  }
};

ONESIDE_INLINE bool test_all(const WaitSet& set) {
  for (size_t i = 0; i < set.count; ++i) {
    if (set.includes(i) && !set.satisfied(i)) return false;
  }
  return true;
}

/// A satisfied word, looking from `start` round the set, or kNoIndex.
ONESIDE_INLINE size_t test_any(const WaitSet& set, size_t start = 0) {
  for (size_t step = 0; step < set.count; ++step) {
    const size_t i = start + step < set.count ? start + step : start + step - set.count;
    if (set.includes(i) && set.satisfied(i)) return i;
  }
  return kNoIndex;
}

/// Lists the satisfied words in `indices` and returns how many there are.
ONESIDE_INLINE size_t test_some(const WaitSet& set, size_t* indices) {
  size_t found = 0;
  for (size_t i = 0; i < set.count; ++i) {
    if (set.includes(i) && set.satisfied(i)) indices[found++] = i;
  }
  return found;
}

/// Waits for word `i` and returns the value that satisfied it.
ONESIDE_INLINE uint64_t wait_word(const WaitSet& set, size_t i = 0) {
  const uint64_t wanted = set.operand_of(i);
  uint64_t value = 0;
  poll_until(
      [&](uint64_t& seen) {
        value = seen = poll_word(set.word(i), set.width);
        return set.holds(seen, wanted);
      },
      [&] { return set.awaited(WaitKind::all_words, i); });
  end_polling();
  return value;
}

template <class Group = Thread>
ONESIDE_INLINE void wait_all(const WaitSet& set, Group group = {}) {
  ONESIDE_NO_UNROLL
  for (size_t i = group.rank(); i < set.count; i += group.size()) {
    if (set.includes(i)) wait_word(set, i);
  }
}

/// Repeats `test` until it gives something other than `nothing`; for an empty set, gives that.
template <class Test>
ONESIDE_INLINE size_t wait_for_test(const WaitSet& set, size_t nothing, Test test) {
  const size_t first = set.first();
  if (first == kNoIndex) return nothing;
  for (Backoff backoff;;) {
    if (const size_t result = test(); result != nothing) return result;
    backoff.again(set.awaited(WaitKind::any_word, first), load_word(set.word(first), set.width));
  }
}

ONESIDE_INLINE size_t wait_any(const WaitSet& set, size_t start = 0) {
  return wait_for_test(set, kNoIndex, [&] { return test_any(set, start); });
}

ONESIDE_INLINE size_t wait_some(const WaitSet& set, size_t* indices) {
  return wait_for_test(set, 0, [&] { return test_some(set, indices); });
}

/// Where to start looking, so that a series of calls returns every satisfied word in the end. A
/// start that went round in turn could fall into step with a program that alternates between sets.
ONESIDE_INLINE size_t fair_start(const WaitSet& set) {
#if ONESIDE_ON_GPU
  const auto seed = static_cast<uint32_t>(clock64());
#else
  thread_local uint32_t calls = 0;
  const uint32_t seed = ++calls;
#endif
  uint32_t random = seed * 0x9e3779b1U;
  random = (random ^ random >> 15) * 0x85ebca6bU;
  return random * lesser<uint64_t>(set.count, ~uint32_t{0}) >> 32;
}

enum class Query { test_all, test_any, test_some, wait_word, wait_all, wait_any, wait_some };

/// Runs the function that `query` names.
ONESIDE_INLINE uint64_t wait_or_test(Query query, const WaitSet& set, size_t* indices) {
  switch (query) {
    case Query::test_all: return test_all(set) ? 1 : 0;
    case Query::test_any: return test_any(set, fair_start(set));
    case Query::test_some: return test_some(set, indices);
    case Query::wait_word: return wait_word(set);
    case Query::wait_any: return wait_any(set, fair_start(set));
    case Query::wait_some: return wait_some(set, indices);
    case Query::wait_all: wait_all(set);
  }
  return 0;
}

}  // namespace oneside
