#pragma once

#include "oneside/primitives/gpu/reduce.hpp"
#include "oneside/primitives/wait.hpp"
#include "runtime/gpu/kernel_launch.hpp"

// What all of the library's kernels are made with.

namespace oneside {

/// Every kernel calls this before it touches memory that changes, since it may start before the one
/// ahead of it has ended.
__device__ __forceinline__ void await_predecessor() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

/// Takes effect once every block has called it or ended.
__device__ __forceinline__ void let_successor_start() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}

/// Whether this block only makes up a cluster; see Kernel::cluster. If it completes a pair with one
/// that works, it stays until that has ended.
__device__ __forceinline__ bool is_spare(unsigned working = 1) {
  // NOLINTNEXTLINE(readability-simplify-boolean-expr): from Hopper on, more follows.
  if (blockIdx.x < working) return false;
  if (blockIdx.x >= working + working % 2) return true;
  let_successor_start();
#if __CUDA_ARCH__ >= 900
  asm volatile("barrier.cluster.arrive.relaxed; barrier.cluster.wait;" ::: "memory");
#endif
  return true;
}

/// Brings what a kernel is about to need into the caches: the argument that gave this address, the
/// job's state, and the address's page.
__device__ __forceinline__ void warm_up(const void* address) {
  const auto zero = static_cast<uint32_t>(oneside_device_state.stride);
  asm volatile("prefetch.L2 [%0];" ::"l"(static_cast<const char*>(address) + zero));
}

/// What a kernel does while the one ahead of it may still run, which therefore costs no time. Tells
/// whether this block has work.
template <class Launch>
__device__ __forceinline__ bool get_ready(const Launch& /*launch*/) {
  return true;
}
__device__ __forceinline__ bool get_ready(const CollectiveLaunch& launch) {
  warm_up(launch.area);
  return !is_spare(launch.blocks);
}
__device__ __forceinline__ bool get_ready(const WaitSet& set) {
  warm_up(set.words);
  return !is_spare();
}
__device__ __forceinline__ bool get_ready(const PutSignalLaunch& launch) {
  warm_up(launch.from);
  return true;
}

/// The blocks of a launch that share its work.
struct Blocks {
  unsigned working;
  bool lets_next_start;

  __device__ unsigned index() const { return blockIdx.x; }
  __device__ unsigned count() const { return working; }

  /// The phase now ends whatever else runs, so the stream's next kernel may be made ready.
  __device__ void begin() const {
    if (lets_next_start) let_successor_start();
  }

  __device__ bool finish(Block block, uint32_t& done, bool releases) const {
    block.sync();
    if (count() == 1) return true;
    bool last = false;
    if (block.rank() == 0 && !releases) last = atomicInc(&done, count() - 1) == count() - 1;
    if (block.rank() == 0 && releases) {
      // Within the GPU, since the last block's barrier then passes the others' stores on.
      uint32_t before = 0;
      asm volatile("atom.acq_rel.gpu.global.inc.u32 %0, [%1], %2;"
                   : "=r"(before)
                   : "l"(&done), "r"(count() - 1)
                   : "memory");
      last = before == count() - 1;
    }
    return __syncthreads_or(last) != 0;
  }
};

/// All threads of a launch, for loops that never synchronise.
struct WholeGrid {
  __device__ unsigned rank() const { return blockIdx.x * blockDim.x + threadIdx.x; }
  __device__ unsigned size() const { return gridDim.x * blockDim.x; }
};

__device__ constexpr int key(Element element, Operator op) {
  return 8 * static_cast<int>(element) + static_cast<int>(op);
}

/// Calls `act` with the Reducer.
template <class Act>
__device__ __forceinline__ void with_reducer(Reduction reduction, Act act) {
  switch (key(loop_element(reduction.element, reduction.op), reduction.op)) {
#define ONESIDE_CASE(name, T, op) \
  case key(Element::name, Operator::op): return act(Reducer<Element::name, Operator::op>{});
    ONESIDE_REDUCTIONS(ONESIDE_CASE)
#undef ONESIDE_CASE
    default: __builtin_unreachable();
  }
}

/// Looks its Reducer up at each use, so that all share one copy of the code around it. The time of
/// init grows with the size of that code.
struct AnyReduction {
  Reduction reduction;

  ONESIDE_INLINE Vector operator()(Vector a, Vector b) const {
    with_reducer(reduction, [&](auto reducer) { a = reducer(a, b); });
    return a;
  }

  template <unsigned Rows>
  ONESIDE_INLINE void accumulate(Vector (&total)[Rows], const Vector (&next)[Rows]) const {
    with_reducer(reduction, [&](auto reducer) { reducer.accumulate(total, next); });
  }

  ONESIDE_INLINE int width() const {
    int bytes = 0;
    with_reducer(reduction, [&](auto reducer) { bytes = reducer.width(); });
    return bytes;
  }
  ONESIDE_INLINE int alignment() const {
    return reduction.element >= Element::c32 ? width() / 2 : width();
  }
};

ONESIDE_NEVER_INLINE Vector call_reducer(AnyReduction reducer, Vector a, Vector b) {
  return reducer(a, b);
}

/// The same, with one copy of the operators too.
struct CalledReduction : AnyReduction {
  ONESIDE_INLINE Vector operator()(Vector a, Vector b) const { return call_reducer(*this, a, b); }

  template <unsigned Rows>
  ONESIDE_INLINE void accumulate(Vector (&total)[Rows], const Vector (&next)[Rows]) const {
    ONESIDE_UNROLL
    for (unsigned row = 0; row < Rows; ++row) total[row] = (*this)(total[row], next[row]);
  }
};

#define ONESIDE_DEFINE_KERNEL(name, Launch, awaits, ...)             \
  __device__ __forceinline__ void name##_body(Launch const& launch); \
  extern "C" __global__ void __launch_bounds__(__VA_ARGS__)          \
      name(__grid_constant__ Launch const launch) {                  \
    if (!get_ready(launch)) return;                                  \
    if (awaits) await_predecessor();                                 \
    name##_body(launch);                                             \
  }                                                                  \
  __device__ __forceinline__ void name##_body(Launch const& launch)

#define ONESIDE_KERNEL(name, Launch) ONESIDE_DEFINE_KERNEL(name, Launch, true, kKernelThreads, 2)

/// One with up to 80 registers, as a block of 768 threads may have. Its body calls
/// await_predecessor(), once it has done what does not depend on that.
#define ONESIDE_WIDE_KERNEL(name, Launch) ONESIDE_DEFINE_KERNEL(name, Launch, false, 768, 1)

}  // namespace oneside
