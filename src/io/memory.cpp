#include "io/memory.hpp"

#include <cstring>

#if ONESIDE_WITH_CUDA
#include "io/gpu.hpp"
#endif

namespace oneside::io {

#if !ONESIDE_WITH_CUDA
bool cuda_is_in_use() { return false; }
BufferRef locate(const void* address) { return {static_cast<char*>(const_cast<void*>(address))}; }
void await_earlier_copies(const BufferRef& /*buffer*/) {}
#endif

void copy_out(BounceBuffer bounce, size_t skip, const BufferRef& to, size_t bytes) {
#if ONESIDE_WITH_CUDA
  if (to.on_gpu()) return copy_by_gpu(to.context, bounce, to.address, bounce.begin + skip, bytes);
#endif
  std::memcpy(to.address, bounce.begin + skip, bytes);
}

void copy_in(BounceBuffer bounce, size_t skip, const BufferRef& from, size_t bytes) {
#if ONESIDE_WITH_CUDA
  if (from.on_gpu())
    return copy_by_gpu(from.context, bounce, bounce.begin + skip, from.address, bytes);
#endif
  std::memcpy(bounce.begin + skip, from.address, bytes);
}

}  // namespace oneside::io
