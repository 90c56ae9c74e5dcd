#include "io/bounce_memory.hpp"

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

}  // namespace oneside::io
