// A copy whose addresses and size are read when it runs, which the copy engine cannot do.

#include "io/job/stream_io_slot.hpp"
#include "oneside/primitives/transfer.hpp"

// Only the device pass is used, but nvcc makes both.
#ifdef __CUDA_ARCH__
namespace oneside::io {

extern "C" __global__ void __launch_bounds__(kCopyThreads, 2)
    oneside_file_move(const CopyArgs* pinned) {
  __shared__ CopyArgs move;
  if (threadIdx.x == 0) move = *pinned;
  __syncthreads();
  constexpr size_t kGrain = 4096;
  const size_t share = divide_up<size_t>(move.bytes, kGrain * gridDim.x) * kGrain;
  const size_t first = share * blockIdx.x;
  if (first >= move.bytes) return;
  copy<FromLocal>(Block{}, move.to + first, move.from + first, lesser(share, move.bytes - first));
}

}  // namespace oneside::io
#endif
