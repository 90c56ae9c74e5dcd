#include "heap/range_allocator.hpp"

#include "platform/units.hpp"

namespace oneside {

std::optional<size_t> RangeAllocator::take(size_t bytes, size_t alignment) {
  for (auto fit = by_size_.lower_bound({bytes, 0}); fit != by_size_.end(); ++fit) {
    const auto [size, offset] = *fit;
    const size_t start = round_up(offset, alignment);
    if (start - offset > size - bytes) continue;
    erase(by_offset_.find(offset));
    insert(offset, start - offset);
    insert(start + bytes, offset + size - start - bytes);
    return start;
  }
  return std::nullopt;
}

void RangeAllocator::give(size_t offset, size_t bytes) {
  size_t end = offset + bytes;
  if (const auto next = by_offset_.find(end); next != by_offset_.end()) {
    end += next->second;
    erase(next);
  }
  const size_t start = free_before(offset);
  if (start != offset) erase(by_offset_.find(start));
  insert(start, end - start);
}

size_t RangeAllocator::free_before(size_t end) const {
  auto previous = by_offset_.lower_bound(end);
  if (previous == by_offset_.begin()) return end;
  --previous;
  return previous->first + previous->second == end ? previous->first : end;
}

void RangeAllocator::insert(size_t offset, size_t bytes) {
  if (bytes == 0) return;
  by_offset_.emplace(offset, bytes);
  by_size_.emplace(bytes, offset);
}

void RangeAllocator::erase(Ranges::iterator range) {
  by_size_.erase({range->second, range->first});
  by_offset_.erase(range);
}

}  // namespace oneside
