// The kernels behind host and stream calls: each runs one primitive.

#include "oneside/primitives/run_collective.hpp"
#include "oneside/primitives/wait.hpp"
#include "runtime/gpu/kernel_launch.hpp"

// Only the device pass is used, but nvcc makes both.
#ifdef __CUDA_ARCH__
#include "collectives/grid_ll.hpp"
#include "oneside/primitives/gpu/delay_queue.hpp"
#include "oneside/primitives/gpu/island_atomic.hpp"
#include "runtime/gpu/full_block.cuh"
#include "runtime/gpu/kernel_entry.cuh"
#include "runtime/gpu/unrolled_packets.cuh"
#include "runtime/gpu/unrolled_phase.cuh"

namespace oneside {

namespace {

__shared__ Offers offers;

template <class AnyReducer>
__device__ __forceinline__ void run_launch(const CollectiveLaunch& launch, AnyReducer reducer) {
  const Team team(launch.area, oneside_device_state.stride);
  const Blocks blocks{launch.blocks, launch.lets_next_start};
  if (launch.phase == kLLCollective) {
    return run_ll(Block{}, team, launch.call, reducer, [=] {
      if (threadIdx.x + kWarpSize < blockDim.x) return;
      __syncwarp();
      blocks.begin();
    });
  }
  run_phase(FullBlock{}, blocks, team, launch.call, reducer, launch.phase, launch.members_have_come,
            launch.takes_steps);
}

/// The threads of a block of any length.
struct LineBlock : Block {
  ONESIDE_INLINE unsigned rank() const { return threadIdx.x; }
  ONESIDE_INLINE unsigned size() const { return blockDim.x; }
};

/// Seldom run, so it is small rather than fast.
template <class AnyReducer>
ONESIDE_NEVER_INLINE void run_first_phase(const CollectiveLaunch& launch, AnyReducer reducer) {
  run_phase(Block{}, Blocks{launch.blocks, launch.lets_next_start},
            Team(launch.area, oneside_device_state.stride), launch.call, reducer, 0,
            launch.members_have_come);
}

/// A first phase, as packets if the launch has an inbox and all members offer theirs.
template <class AnyReducer>
__device__ __forceinline__ void try_grid(const CollectiveLaunch& launch, AnyReducer reducer) {
  const bool has_inbox = launch.grid.inbox != nullptr;
  if constexpr (!std::is_same_v<AnyReducer, CalledReduction>) {
    if (__builtin_expect(launch.unrolled.members != 0, true)) {
      await_predecessor();
      if (!(has_inbox ? run_unrolled_packets(launch, reducer)
                      : run_unrolled_phase(launch, reducer)))
        run_first_phase(launch, reducer);
      return;
    }
  }
  // A kernel that has not started early gets the team and its step in one trip to memory.
  if (!launch.lets_next_start) await_predecessor();
  Team team(launch.area, oneside_device_state.stride);
  if (has_inbox) offers.prepare(LineBlock{}, team, launch.call, launch.grid);
  if (launch.lets_next_start) {
    await_predecessor();
    team.next_step = load(launch.area->steps_taken);
  }
  const Blocks blocks{launch.blocks, launch.lets_next_start};
  if (has_inbox && run_on_grid(LineBlock{}, blocks, team, launch.call, reducer, launch.grid, offers,
                               launch.members_have_come))
    return;
  if constexpr (!std::is_same_v<AnyReducer, CalledReduction>) {
    if (blockDim.x == kKernelThreads) {
      return run_phase(FullBlock{}, blocks, team, launch.call, reducer, 0,
                       launch.members_have_come);
    }
  }
  run_first_phase(launch, reducer);
}

__device__ __forceinline__ uint64_t release_and_apply(const Atomic& atomic, void* word,
                                                      int distance) {
  release_fence();
  return apply_in_island(atomic, word, distance);
}

}  // namespace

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

ONESIDE_KERNEL(oneside_strided, Strided) {
  copy_strided<FromLocal>(WholeGrid{}, launch.to, launch.from, launch.to_stride, launch.from_stride,
                          launch.count, launch.width);
}

ONESIDE_KERNEL(oneside_wait, WaitSet) { wait_all(launch, Block{}); }

ONESIDE_KERNEL(oneside_barrier, CollectiveLaunch) {
  // Not barrier(): with the step counted first, one fence serves the arrivals and `done`. The
  // team's next collective may start before this kernel has ended.
  const Team team(launch.area, oneside_device_state.stride);
  __syncthreads();
  if (threadIdx.x == 0) store(launch.area->steps_taken, team.next_step + 1);
  if (team.members.size == 1) complete_stores();
  dissemination_barrier(Block{}, team, Step{team.next_step, launch.call});
  retire_old_packets(Block{}, team, team.next_step);
  if (launch.done != nullptr && threadIdx.x == 0) store(*launch.done, uint32_t{1});
}

/// Takes the opening step of a large collective's phase, which the phase then finds already taken,
/// unless all members offer their GridInbox.
ONESIDE_KERNEL(oneside_await_members, CollectiveLaunch) {
  const Team team(launch.area, oneside_device_state.stride);
  const Step step{team.next_step, launch.call};
  if (launch.grid.inbox != nullptr) {
    offers.prepare(Block{}, team, launch.call, launch.grid);
    offers.make(Block{}, team, step, launch.grid);
    if (offers.collect(Block{}, team, step, launch.grid)) return;
  }
  dissemination_barrier(Block{}, team, step);
}

ONESIDE_KERNEL(oneside_flush_delayed, CheckState*) { flush_delayed(*launch); }

/// A put's or a get's copy, where the driver's would use SMs too, and fewer bytes in flight on
/// each.
ONESIDE_KERNEL(oneside_copy, CopyLaunch) {
  if (launch.lets_next_start) let_successor_start();
  const Span mine = part_of(launch.bytes, blockIdx.x, gridDim.x);
  copy<FromLocal>(Block{}, launch.to + mine.begin, launch.from + mine.begin, mine.size);
}

#define ONESIDE_COLLECTIVE_KERNELS(name, ...)                                           \
  ONESIDE_KERNEL(oneside_##name, CollectiveLaunch) { run_launch(launch, __VA_ARGS__); } \
  ONESIDE_WIDE_KERNEL(oneside_##name##_on_grid, CollectiveLaunch) { try_grid(launch, __VA_ARGS__); }
#define ONESIDE_SUM_KERNELS(name) \
  ONESIDE_COLLECTIVE_KERNELS(sum_##name, Reducer<Element::name, Operator::sum>{})

ONESIDE_COLLECTIVE_KERNELS(move, NoReducer{})
ONESIDE_COMMON_SUMS(ONESIDE_SUM_KERNELS)

ONESIDE_KERNEL(oneside_reduce, CollectiveLaunch) {
  run_launch(launch, AnyReduction{launch.call.reduction});
}

ONESIDE_WIDE_KERNEL(oneside_reduce_on_grid, CollectiveLaunch) {
  try_grid(launch, CalledReduction{{launch.call.reduction}});
}

}  // namespace oneside
#endif
