#include "io/bounce_pool.hpp"

#include <sys/mman.h>

#include "io/failure.hpp"

namespace oneside::io {
namespace {

BounceBuffer map_private(size_t bytes) {
  void* const begin = ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                             MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (begin == MAP_FAILED) throw Failure::of_system(errno, "allocate buffers for file transfers");
  ::madvise(begin, bytes, MADV_HUGEPAGE);
  ::madvise(begin, bytes, MADV_DONTFORK);
  return {static_cast<char*>(begin), bytes};
}

}  // namespace

BounceMemory::BounceMemory(size_t bytes)
    : mapped_(map_private(bytes + kBounceBytes)),
      whole_{
          reinterpret_cast<char*>(round_up(reinterpret_cast<size_t>(mapped_.begin), kBounceBytes)),
          bytes} {}

BounceMemory::~BounceMemory() { ::munmap(mapped_.begin, mapped_.bytes); }

BouncePool::BouncePool(size_t count) : memory_(count * kBounceBytes) {
  while (count-- > 0) free_.push_back(memory_.whole().begin + count * kBounceBytes);
}

BouncePool::Lease::Lease(BouncePool& pool) : pool_(pool) {
  std::unique_lock lock(pool.mutex_);
  pool.returned_.wait(lock, [&] { return !pool.free_.empty(); });
  begin_ = pool.free_.back();
  pool.free_.pop_back();
}

BouncePool::Lease::~Lease() {
  const std::lock_guard lock(pool_.mutex_);
  pool_.free_.push_back(begin_);
  pool_.returned_.notify_one();
}

}  // namespace oneside::io
