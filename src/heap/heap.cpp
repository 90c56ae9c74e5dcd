#include "heap/heap.hpp"

#include <algorithm>
#include <bit>

#include "platform/error.hpp"

namespace oneside {
namespace {

constexpr size_t kGapBytes = 256;
constexpr size_t kQuarantineAllocations = 1024;
constexpr size_t kQuarantineBytes = 64 * MiB;

}  // namespace

Heap::Heap(Arena& arena, size_t limit, bool wary)
    : arena_(arena),
      capacity_(limit == 0 ? arena.layout().capacity : std::min(limit, arena.layout().capacity)),
      wary_(wary) {}

/// Returns `place(gap)`. A wary heap gives up its precautions before it lets that fail.
template <class Place>
char* Heap::with_any_gap(Place place) {
  if (!wary_) return place(0);
  try {
    return place(kGapBytes);
  } catch (const Error& error) {
    if (error.code() != Errc::no_memory) throw;
  }
  shrink_quarantine(0);
  return place(0);
}

char* Heap::allocate(size_t bytes, size_t alignment) {
  const Arena::Layout& layout = arena_.layout();
  if (!std::has_single_bit(alignment) || alignment > layout.most_alignment) {
    fail(Errc::invalid_argument, "the alignment is {}; give a power of two up to {}", alignment,
         format_size(layout.most_alignment));
  }
  alignment = std::max(alignment, layout.least_alignment);
  return with_any_gap([&](size_t gap) { return place(bytes, gap, alignment); });
}

char* Heap::reallocate(const void* address, size_t bytes) {
  const Allocation old = at(address);
  return with_any_gap([&](size_t gap) {
    return resize(old, bytes, gap) ? old.address
                                   : place(bytes, gap, arena_.layout().least_alignment);
  });
}

size_t Heap::footprint(size_t bytes, size_t gap) const {
  // Clamping keeps sums from overflowing; such a size fails either way.
  return round_up(std::min(bytes, capacity_ + 1) + gap, arena_.layout().least_alignment);
}

bool Heap::resize(const Allocation& old, size_t bytes, size_t gap) {
  const size_t offset = old.address - arena_.layout().base;
  const size_t end = offset + old.room;
  size_t room = footprint(bytes, gap);
  if (bytes <= old.bytes) room = std::min(room, old.room);
  if (const size_t free_end = room_.free_after(end); offset + room > free_end) {
    if (free_end != size()) return false;
    try {
      grow(offset + room);
    } catch (const Error& error) {
      if (error.code() != Errc::no_memory) throw;
      return false;
    }
  }
  if (room < old.room) room_.give(offset + room, old.room - room);
  if (room > old.room) room_.take_at(end, room - old.room);
  const std::lock_guard lock(mutex_);
  known_.at(old.address) = {old.address, bytes, old.number, room};
  return true;
}

char* Heap::place(size_t bytes, size_t gap, size_t alignment) {
  const size_t taken = footprint(bytes, gap);
  std::optional<size_t> offset = room_.take(taken, alignment);
  if (!offset) {
    grow(round_up(room_.free_before(size()), alignment) + taken);
    offset = room_.take(taken, alignment);
  }
  char* const address = arena_.layout().base + offset.value();
  const std::lock_guard lock(mutex_);
  known_.emplace(address, Allocation{address, bytes, ++allocations_made_, taken});
  return address;
}

void Heap::grow(size_t needed) {
  const size_t old_size = size();
  if (needed > capacity_) {
    fail(Errc::no_memory, "the heap cannot grow past {}; {}", format_size(capacity_),
         capacity_ < arena_.layout().capacity ? "raise ONESIDE_HEAP_LIMIT or free some memory"
                                              : "free some memory, ask for less or run fewer PEs");
  }
  const auto grow_to = [&](size_t target) {
    const size_t granule = arena_.layout().granule;
    const size_t new_size = std::min(round_up(target, granule), capacity_);
    const size_t backed = round_up(old_size, granule);
    if (new_size > backed) {
      const size_t added = round_up(new_size, granule) - backed;
      arena_.commit(backed, added);
      if (on_growth_) on_growth_(arena_.layout().base + backed, added);
    }
    room_.give(old_size, new_size - old_size);
    size_.store(new_size, std::memory_order_relaxed);
  };
  // Growing takes milliseconds on a GPU, so small requests take a little more while there is more.
  const size_t ample = old_size + std::clamp(old_size / 4, 4 * MiB, 256 * MiB);
  try {
    return grow_to(std::max(needed, ample));
  } catch (const Error& error) {
    if (error.code() != Errc::no_memory) throw;
    if (needed >= ample) {
      fail(Errc::no_memory, "{}; free some memory, ask for less or run fewer PEs on it",
           error.what());
    }
  }
  grow_to(needed);
}

void Heap::free(const void* address) {
  const Allocation allocation = at(address);
  if (!wary_ || allocation.room > kQuarantineBytes) return release(allocation);
  {
    const std::lock_guard lock(mutex_);
    known_.at(address).freed = true;
  }
  quarantine_.push_back(allocation);
  quarantined_bytes_ += allocation.room;
  shrink_quarantine(kQuarantineAllocations);
}

void Heap::release(const Allocation& allocation) {
  room_.give(allocation.address - arena_.layout().base, allocation.room);
  const std::lock_guard lock(mutex_);
  known_.erase(allocation.address);
}

void Heap::shrink_quarantine(size_t most_allocations) {
  while (quarantine_.size() > most_allocations || quarantined_bytes_ > kQuarantineBytes) {
    release(quarantine_.front());
    quarantined_bytes_ -= quarantine_.front().room;
    quarantine_.pop_front();
  }
}

Allocation Heap::at(const void* address) const {
  const std::optional<Allocation> found = find(address);
  if (found && found->address == address) return *found;
  const size_t offset =
      reinterpret_cast<uintptr_t>(address) - reinterpret_cast<uintptr_t>(arena_.layout().base);
  if (found) {
    fail(Errc::invalid_argument, "{} is {} bytes into allocation {}; pass its start", address,
         static_cast<const char*>(address) - found->address, found->number);
  }
  if (offset < size()) {
    fail(Errc::invalid_argument,
         "double free: {} (heap offset {}) is not allocated; free each allocation once", address,
         offset);
  }
  fail(Errc::invalid_argument,
       "{} is not in the symmetric heap; pass what a symmetric allocation returned", address);
}

std::optional<Allocation> Heap::find(const void* address) const {
  const std::optional<Allocation> last = at_or_below(address);
  return last && !last->freed && address < last->address + last->bytes ? last : std::nullopt;
}

std::optional<Allocation> Heap::at_or_below(const void* address) const {
  const std::lock_guard lock(mutex_);
  const auto after = known_.upper_bound(address);
  if (after == known_.begin()) return std::nullopt;
  return std::prev(after)->second;
}

std::vector<Allocation> Heap::allocations(const void* first) const {
  const std::lock_guard lock(mutex_);
  std::vector<Allocation> live;
  for (auto each = known_.lower_bound(first); each != known_.end(); ++each) {
    if (!each->second.freed) live.push_back(each->second);
  }
  return live;
}

}  // namespace oneside
