#include "io/memory.hpp"

#include <cstring>

#if ONESIDE_WITH_CUDA
#include "io/gpu.hpp"
#endif

namespace oneside::io {

#if !ONESIDE_WITH_CUDA
bool cuda_is_in_use() { return false; }
BufferRef locate(const void* address) { return {static_cast<char*>(const_cast<void*>(address))}; }
void await_earlier_copies(const BufferRef& /*place*/) {}
#endif

void copy_out(BounceBuffer stage, size_t skip, const BufferRef& to, size_t bytes) {
#if ONESIDE_WITH_CUDA
  if (to.on_gpu()) return copy_by_gpu(to.context, stage, to.address, stage.begin + skip, bytes);
#endif
  std::memcpy(to.address, stage.begin + skip, bytes);
}

void copy_in(BounceBuffer stage, size_t skip, const BufferRef& from, size_t bytes) {
#if ONESIDE_WITH_CUDA
  if (from.on_gpu())
    return copy_by_gpu(from.context, stage, stage.begin + skip, from.address, bytes);
#endif
  std::memcpy(stage.begin + skip, from.address, bytes);
}

}  // namespace oneside::io
