#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <set>
#include <utility>

namespace oneside {

/// The free parts of a range of offsets. It keeps nothing in the memory that it deals out, and the
/// same calls give the same offsets, which is what makes a heap symmetric.
class RangeAllocator {
 public:
  /// Takes the smallest free range that fits, or nothing if none does.
  std::optional<size_t> take(size_t bytes, size_t alignment);

  /// Makes a range free, whether it was taken or is new.
  void give(size_t offset, size_t bytes);

  /// Where the free range that ends at `end` starts; `end` if there is none.
  size_t free_before(size_t end) const;

 private:
  using Ranges = std::map<size_t, size_t>;

  void insert(size_t offset, size_t bytes);
  void erase(Ranges::iterator range);

  Ranges by_offset_;
  std::set<std::pair<size_t, size_t>> by_size_;
};

}  // namespace oneside
