// The kernels behind host and stream calls: each runs one primitive.

#include "oneside/primitives/run_collective.hpp"
#include "oneside/primitives/wait.hpp"
#include "runtime/gpu/kernel_launch.hpp"

// Only the device pass is used, but nvcc makes both.
#ifdef __CUDA_ARCH__
#include "oneside/primitives/gpu/delay_queue.hpp"
#include "runtime/gpu/proxy_kernels.cuh"

namespace oneside {

/// The kKernelThreads threads of one block of a large collective.
struct FullBlock : Block {};

template <>
inline constexpr bool kShiftsResults<FullBlock> = true;

namespace {

/// Every kernel here begins with this, since it may start before the one ahead of it has ended.
__device__ __forceinline__ void await_predecessor() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

/// Whether this block only makes up a pair; see Kernel::in_pairs. It then stays until the other has
/// ended.
__device__ __forceinline__ bool is_spare(unsigned working = 1) {
  // NOLINTNEXTLINE(readability-simplify-boolean-expr): from Hopper on, more follows.
  if (blockIdx.x < working) return false;
#if __CUDA_ARCH__ >= 900
  asm volatile("barrier.cluster.arrive.relaxed; barrier.cluster.wait;" ::: "memory");
#endif
  return true;
}

/// All threads of a launch, for loops that never synchronise.
struct WholeGrid {
  __device__ unsigned rank() const { return blockIdx.x * blockDim.x + threadIdx.x; }
  __device__ unsigned size() const { return gridDim.x * blockDim.x; }
};

/// The blocks of a launch that share its work.
struct Blocks {
  unsigned working;

  __device__ unsigned index() const { return blockIdx.x; }
  __device__ unsigned count() const { return working; }

  __device__ bool finish(Block block, uint32_t& done) const {
    block.sync();
    if (count() == 1) return true;
    bool last = false;
    if (block.rank() == 0) {
      release_fence();
      last = atomicInc(&done, count() - 1) == count() - 1;
      acquire_fence();  // The last block's barrier then passes the others' stores on.
    }
    return __syncthreads_or(last) != 0;
  }
};

template <class AnyReducer>
__device__ __forceinline__ void run_launch(const CollectiveLaunch& launch, AnyReducer reducer) {
  if (is_spare(launch.blocks)) return;
  if (launch.phase == kAcrossIslands) return work_across_islands(launch, reducer);
  const Team team(launch.area, oneside_device_state.stride);
  if (launch.phase == kLLCollective) return run_ll(Block{}, team, launch.call, reducer);
  run_phase(FullBlock{}, Blocks{launch.blocks}, team, launch.call, reducer, launch.phase);
}

__device__ __forceinline__ uint64_t release_and_apply(const Atomic& atomic, void* word,
                                                      int distance) {
  release_fence();
  return apply_in_island(atomic, word, distance);
}

/// Keeps what `post` posts in the stream's order at its target. The kernels on either side may be
/// the program's, which post with no fence.
template <class Post>
__device__ __forceinline__ void in_stream_order(Post post) {
  if (is_spare()) return;
  if (threadIdx.x == 0) fifo().fence();
  __syncthreads();
  post();
  if (threadIdx.x == 0) fifo().fence();
}

}  // namespace

#define ONESIDE_KERNEL(name, Launch)                                 \
  __device__ __forceinline__ void name##_body(Launch const& launch); \
  extern "C" __global__ void __launch_bounds__(kKernelThreads, 2)    \
      name(__grid_constant__ Launch const launch) {                  \
    await_predecessor();                                             \
    name##_body(launch);                                             \
  }                                                                  \
  __device__ __forceinline__ void name##_body(Launch const& launch)

// A stream's order makes its earlier kernels and copies happen before the next kernel on this GPU.
// Only a fence at system scope carries that on to a peer, so one comes before every signal.

ONESIDE_KERNEL(oneside_atomic, AtomicLaunch) {
  const uint64_t before = release_and_apply(launch.atomic, launch.word, launch.distance);
  if (launch.result != nullptr) *launch.result = before;
}

ONESIDE_KERNEL(oneside_put_signal, PutSignalLaunch) {
  transfer<FromLocal>(Block{}, launch.to, launch.from, launch.bytes);
  if (threadIdx.x == 0)
    release_and_apply(launch.signal.update(), launch.signal.word, launch.distance);
}

ONESIDE_KERNEL(oneside_quiet, NoArguments) { complete_stores(); }

ONESIDE_KERNEL(oneside_take_offer, NoArguments) {
  if (__syncthreads_or(threadIdx.x == 0 && enter_offer()) == 0) return;
  oneside_device_state.copy_offer->copy(Block{});
  __syncthreads();
  if (threadIdx.x == 0) leave_offer();
}

ONESIDE_KERNEL(oneside_strided, Strided) {
  copy_strided<FromLocal>(WholeGrid{}, launch.to, launch.from, launch.to_stride, launch.from_stride,
                          launch.count, launch.width);
}

ONESIDE_KERNEL(oneside_wait, WaitSet) {
  if (!is_spare()) wait_all(launch, Block{});
}

ONESIDE_KERNEL(oneside_barrier, CollectiveLaunch) {
  if (is_spare()) return;
  barrier(Block{}, Team(launch.area, oneside_device_state.stride), launch.call);
  if (launch.done == nullptr || threadIdx.x != 0) return;
  release_fence();  // The team's next collective may start before this kernel has ended.
  store(*launch.done, uint32_t{1});
}

/// Takes the opening step of a large collective's phase, which the phase then finds already taken.
ONESIDE_KERNEL(oneside_await_members, CollectiveLaunch) {
  if (is_spare()) return;
  const Team team(launch.area, oneside_device_state.stride);
  dissemination_barrier(Block{}, team, Step{team.next_step, launch.call});
}

ONESIDE_KERNEL(oneside_flush_delayed, CheckState*) { flush_delayed(*launch); }

ONESIDE_KERNEL(oneside_post, Request) {
  in_stream_order([&] { post_request(launch); });
}

ONESIDE_KERNEL(oneside_post_strided, StridedPost) {
  in_stream_order([&] { fifo().transfer(Block{}, launch.kind, launch.strided, launch.pe); });
}

ONESIDE_KERNEL(oneside_update, UpdateLaunch) { serve_updates(launch); }

/// A put's or a get's copy, where the driver's would use SMs too, and fewer bytes in flight on
/// each.
ONESIDE_KERNEL(oneside_copy, CopyLaunch) {
  const Span mine = part_of(launch.bytes, blockIdx.x, gridDim.x);
  copy<FromLocal>(Block{}, launch.to + mine.begin, launch.from + mine.begin, mine.size);
}

ONESIDE_KERNEL(oneside_move, CollectiveLaunch) { run_launch(launch, NoReducer{}); }

#define ONESIDE_REDUCE_KERNEL(name, T, op)                         \
  ONESIDE_KERNEL(oneside_reduce_##name##_##op, CollectiveLaunch) { \
    run_launch(launch, Reducer<Element::name, Operator::op>{});    \
  }
ONESIDE_REDUCTIONS(ONESIDE_REDUCE_KERNEL)

}  // namespace oneside
#endif
