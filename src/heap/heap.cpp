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

char* Heap::allocate(size_t bytes, size_t alignment) {
  const Arena::Layout& layout = arena_.layout();
  if (!std::has_single_bit(alignment) || alignment > layout.most_alignment) {
    fail(Errc::invalid_argument, "the alignment is {}; give a power of two up to {}", alignment,
         format_size(layout.most_alignment));
  }
  alignment = std::max(alignment, layout.least_alignment);
  if (!wary_) return place(bytes, 0, alignment);
  try {
    return place(bytes, kGapBytes, alignment);
  } catch (const Error& error) {
    if (error.code() != Errc::no_memory) throw;
  }
  shrink_quarantine(0);
  return place(bytes, 0, alignment);
}

char* Heap::place(size_t bytes, size_t gap, size_t alignment) {
  // Clamping keeps the sums below from overflowing; such a size fails either way.
  const size_t taken = footprint(std::min(bytes, capacity_ + 1) + gap);
  std::optional<size_t> offset = room_.take(taken, alignment);
  if (!offset) {
    grow(taken, alignment);
    offset = room_.take(taken, alignment);
  }
  char* const address = arena_.layout().base + offset.value();
  const std::lock_guard lock(mutex_);
  known_.emplace(address, Allocation{address, bytes, ++allocations_made_, taken});
  return address;
}

void Heap::grow(size_t bytes, size_t alignment) {
  const size_t old_size = size();
  const size_t needed = round_up(room_.free_before(old_size), alignment) + bytes;
  if (needed > capacity_) {
    fail(Errc::no_memory, "the heap cannot grow past {}; {}", format_size(capacity_),
         capacity_ < arena_.layout().capacity ? "raise ONESIDE_HEAP_LIMIT or free some memory"
                                              : "free some memory, ask for less or run fewer PEs");
  }
  const auto grow_to = [&](size_t target) {
    const size_t granule = arena_.layout().granule;
    const size_t new_size = std::min(round_up(target, granule), capacity_);
    const size_t backed = round_up(old_size, granule);
    if (new_size > backed) arena_.back(backed, round_up(new_size, granule) - backed);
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

std::vector<Allocation> Heap::allocations() const {
  const std::lock_guard lock(mutex_);
  std::vector<Allocation> live;
  for (const auto& [address, allocation] : known_) {
    if (!allocation.freed) live.push_back(allocation);
  }
  return live;
}

}  // namespace oneside
