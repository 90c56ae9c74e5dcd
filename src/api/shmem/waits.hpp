#pragma once

#include <type_traits>

#include "api/shmem/runtime.hpp"

// OpenSHMEM's waits and tests.

namespace oneside::openshmem {

/// `set` lacks its comparison, which is `cmp`.
uint64_t ask(Query which, WaitSet& set, int cmp, size_t* indices) noexcept;

/// `operand` is a T, or a pointer to one for each word.
template <class Result, class T, class Operand>
[[gnu::noinline]] Result query(const char* call, Query which, T* words, size_t count,
                               const int* excluded, int cmp, Operand operand,
                               size_t* indices = nullptr) {
  WaitSet set{words, count, sizeof(T), std::is_signed_v<T>, {}, 0, nullptr, excluded, call};
  if constexpr (std::is_pointer_v<Operand>) {
    set.operands = operand;
  } else {
    set.operand = to_bits(operand);
  }
  return static_cast<Result>(ask(which, set, cmp, indices));
}

/// For the library's own words, of which reports should show the program's address, `shown`.
template <class Word>
Awaited awaiting(const char* call, const void* shown, Word wanted) {
  return WaitSet{shown, 1, sizeof wanted, false, Compare::equal, wanted, nullptr, nullptr, call}
      .awaited(WaitKind::word, 0);
}

}  // namespace oneside::openshmem
