#pragma once

#include <vector>

#include "api/nvshmem/harness/call.hpp"

// The arithmetic of the model, written without the library's.

namespace oneside::testing {

using Bytes = std::vector<char>;

size_t size_of(Type type);
bool is_integer(Type type);

/// The same numbers on every PE for the same seed.
class Dice {
 public:
  explicit Dice(uint64_t seed) : state_(seed * 0xd1342543de82ef95) {}
  uint64_t bits();
  size_t below(size_t limit) { return bits() % limit; }
  Bytes bytes(size_t count);

  template <class T>
  T pick(const std::vector<T>& choices) {
    return choices[below(choices.size())];
  }

 private:
  uint64_t state_;
};

/// The bits of an element of up to 8 bytes, and back.
uint64_t load(Type type, const char* element);
void store(Type type, char* element, uint64_t bits);

/// Whether `left` stands in the relation NVSHMEM_CMP_* to `right`.
bool compare(Type type, uint64_t left, int relation, uint64_t right);

/// Input for the collective `op`. Integers take any value and wrap; the others are such that a
/// reduction over up to 8 PEs is exact in any order.
Bytes operands(Op op, Type type, size_t count, Dice& dice);

/// Folds `count` elements of `input` into `total`, as the reduction `op` does.
void combine(Op op, Type type, char* total, const char* input, size_t count);

}  // namespace oneside::testing
