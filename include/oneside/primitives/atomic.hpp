#pragma once

#include "oneside/primitives/memory.hpp"

namespace oneside {

enum class AtomicOp : uint8_t { fetch, set, swap, compare_swap, add, bit_and, bit_or, bit_xor };

/// One indivisible operation on a word of 4 or 8 bytes. It orders nothing else.
struct Atomic {
  AtomicOp op;
  uint8_t width;
  uint64_t operand = 0;
  uint64_t expected = 0;  ///< For compare_swap.
};

ONESIDE_INLINE bool is_load_or_store(AtomicOp op) {
  return op == AtomicOp::fetch || op == AtomicOp::set;
}

template <class Word>
ONESIDE_INLINE Word read_modify_write(AtomicOp op, Word* word, Word operand, Word expected) {
#if ONESIDE_ON_GPU
  __builtin_assume(__isGlobal(word));
  switch (op) {
    case AtomicOp::add: return atomicAdd_system(word, operand);
    case AtomicOp::bit_and: return atomicAnd_system(word, operand);
    case AtomicOp::bit_or: return atomicOr_system(word, operand);
    case AtomicOp::bit_xor: return atomicXor_system(word, operand);
    case AtomicOp::compare_swap: return atomicCAS_system(word, expected, operand);
    default: return atomicExch_system(word, operand);
  }
#else
  constexpr int order = __ATOMIC_SEQ_CST;
  switch (op) {
    case AtomicOp::add: return __atomic_fetch_add(word, operand, order);
    case AtomicOp::bit_and: return __atomic_fetch_and(word, operand, order);
    case AtomicOp::bit_or: return __atomic_fetch_or(word, operand, order);
    case AtomicOp::bit_xor: return __atomic_fetch_xor(word, operand, order);
    case AtomicOp::compare_swap:
      __atomic_compare_exchange_n(word, &expected, operand, false, order, order);
      return expected;
    default: return __atomic_exchange_n(word, operand, order);
  }
#endif
}

/// Returns what `word` held before, or 0 for `set`.
ONESIDE_INLINE uint64_t apply(const Atomic& atomic, void* word) {
  if (atomic.op == AtomicOp::fetch) return load_word(word, atomic.width);
  if (atomic.op == AtomicOp::set) {
    store_word(word, atomic.operand, atomic.width);
    return 0;
  }
  if (atomic.width == 4) {
    return read_modify_write<unsigned>(atomic.op, static_cast<unsigned*>(word), atomic.operand,
                                       atomic.expected);
  }
  return read_modify_write<unsigned long long>(atomic.op, static_cast<unsigned long long*>(word),
                                               atomic.operand, atomic.expected);
}

}  // namespace oneside
