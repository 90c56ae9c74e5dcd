// The kernels that work with the proxy. They are a module of their own, so that a job of one island
// takes no time to load them.

#include "runtime/gpu/kernel_launch.hpp"

// Only the device pass is used, but nvcc makes both.
#ifdef __CUDA_ARCH__
#include "oneside/primitives/gpu/island_atomic.hpp"
#include "oneside/primitives/gpu/network_link.hpp"
#include "runtime/gpu/kernel_entry.cuh"

namespace oneside {

/// The block of a stream's put or get. It has the registers for a real copy, and so larger pieces.
struct PostingBlock : Block {};

struct BulkCarrier : WarpCarrier<Block> {
  static constexpr uint32_t kPieceBytes = FifoMemory::kMostGpuBytes;
};

ONESIDE_INLINE BulkCarrier carrier_of(PostingBlock) { return {}; }

ONESIDE_INLINE void carry(BulkCarrier, char* to, const char* from, int bytes) {
  copy<FromLocal>(Warp{}, to, from, bytes);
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

ONESIDE_INLINE void post_request(const Request& request) {
  if (request.kind == RequestKind::put || request.kind == RequestKind::get) {
    if (give_to_nic(Block{}, request, true)) return;
    fifo().transfer(PostingBlock{}, request);
    return end_detour(Block{});
  }
  if (threadIdx.x != 0) return;
  if (request.kind == RequestKind::atomic) {
    send_atomic(Block{}, {request.op, request.width, request.operand, request.expected},
                request.word, request.target, request.has(Request::kAwaited));
    return;
  }
  request.has(Request::kAwaited) ? void(fifo().post(request)) : complete_requests();
  complete_stores();
}

/// A block of a stream's collective. It has the registers to keep several loads in flight.
struct WorkerBlock : Block {};

/// It brings the order and the step across PCIe in one trip, unless that has very many buffers.
ONESIDE_INLINE Assignment assignment_of(WorkerBlock, StepQueue& queue, StepQueue::Worker& worker) {
  constexpr unsigned kVectors = kWarpSize - 1;
  __shared__ Vector copied[kVectors];
  __shared__ StepQueue::Order order;
  const auto* const first = reinterpret_cast<const Vector*>(&queue.step);
  if (threadIdx.x < kWarpSize) {
    const size_t there =
        StepQueue::bytes(oneside_device_state.island_size) - offsetof(StepQueue, step);
    const Vector* const from =
        threadIdx.x == kVectors ? reinterpret_cast<const Vector*>(&worker) : first + threadIdx.x;
    const Vector mine = threadIdx.x == kVectors || threadIdx.x < there / sizeof(Vector)
                            ? load_vector(from)
                            : Vector{};
    if (threadIdx.x < kVectors) copied[threadIdx.x] = mine;
    if (threadIdx.x == kVectors) order = from_bits<StepQueue::Order>(mine.word[0]);
  }
  __syncthreads();
  StepQueue::Step step;
  memcpy(&step, copied, sizeof step);
  const bool are_copied = step.count * (step.sources + step.targets) <= 2 * (kVectors - 1);
  return {order, step, are_copied ? reinterpret_cast<char**>(copied + 1) : queue.buffers()};
}

template <class AnyReducer>
ONESIDE_INLINE void combine_buffers(WorkerBlock, AnyReducer reducer, StepQueue::Step step,
                                    char* const* buffers, Span span) {
  if (!step.is_aligned) return combine_buffers(Block{}, reducer, step, buffers, span);
  const unsigned pitch = sizeof(Vector) * blockDim.x;
  ONESIDE_NO_UNROLL
  for (size_t at = sizeof(Vector) * threadIdx.x; at < span.size; at += kInFlight * pitch) {
    const auto for_each_row = [&](char* buffer, auto act) {
      ONESIDE_UNROLL
      for (unsigned row = 0; row < kInFlight; ++row) {
        if (at + row * pitch < span.size)
          act(row, *reinterpret_cast<Vector*>(buffer + span.begin + at + row * pitch));
      }
    };
    Vector total[kInFlight] = {};
    ONESIDE_NO_UNROLL
    for (unsigned i = 0; i < step.sources; ++i) {
      Vector next[kInFlight] = {};
      for_each_row(buffers[i], [&](unsigned row, const Vector& source) { next[row] = source; });
      ONESIDE_UNROLL
      for (unsigned row = 0; row < kInFlight; ++row)
        total[row] = i == 0 ? next[row] : combine(reducer, total[row], next[row]);
    }
    ONESIDE_NO_UNROLL
    for (unsigned i = 0; i < step.targets; ++i) {
      for_each_row(buffers[step.sources + i],
                   [&](unsigned row, Vector& target) { target = total[row]; });
    }
  }
}

/// Whichever block starts first posts the collective.
template <class AnyReducer>
ONESIDE_INLINE void work_across_islands(const WorkerLaunch& launch, AnyReducer reducer) {
  if (is_spare(launch.blocks)) return;
  __shared__ unsigned worker;
  StepQueue& queue = step_queue_of(launch.team);
  if (threadIdx.x == 0) {
    worker = launch.blocks == 1 ? 0 : atomicInc(&launch.area->groups_done, launch.blocks - 1);
    if (worker == 0) post_collective(launch.team, launch.call, launch.blocks);
    if (worker != 0) store(queue.workers[worker].is_present, uint32_t{1});
  }
  __syncthreads();
  take_steps(WorkerBlock{}, queue, worker, reducer);
}

/// Each thread has one of a window's updates, or none.
ONESIDE_INLINE void apply_window(Update* place) {
  Update mine{};
  if (place != nullptr) {
    const Vector halves[] = {load_vector(reinterpret_cast<Vector*>(place)),
                             load_vector(reinterpret_cast<Vector*>(place) + 1)};
    memcpy(&mine, halves, sizeof mine);
  }
  bool is_pending = place != nullptr;
  bool follows_writes = false;
  for (unsigned phase = 0; __syncthreads_or(is_pending) != 0; ++phase) {
    const bool is_due = is_pending && mine.phase == phase;
    if (__syncthreads_or(is_due) == 0) continue;
    if (__any_sync(~0U, is_due) != 0 && follows_writes) release_fence();
    follows_writes = true;
    is_pending = is_pending && !is_due;
    const bool is_copy = mine.is_put && !mine.is_word();
    if (is_due && !is_copy) {
      const uint64_t before = apply_among_gpus(mine.atomic(), mine.to);
      if (mine.fetches) store(place->expected, before);
    }
    for (unsigned copies = __ballot_sync(~0U, is_due && is_copy); copies != 0;
         copies &= copies - 1) {
      const auto of_lane = [&](uint64_t value) {
        return __shfl_sync(~0U, value, __ffs(copies) - 1);
      };
      copy<FromSymmetric>(Warp{}, reinterpret_cast<char*>(of_lane(address_of(mine.to))),
                          reinterpret_cast<char*>(of_lane(mine.operand)), of_lane(mine.bytes));
    }
  }
}

/// It leaves soon, since cudaDeviceSynchronize and kernels that need a whole SM wait for it.
ONESIDE_INLINE void serve_updates(const UpdateLaunch& launch) {
  constexpr uint64_t kIdleNanoseconds = 60'000;  // A peer's next request usually comes within this.
  constexpr uint64_t kLifeNanoseconds = 1'000'000;
  constexpr unsigned kWarps = UpdateQueue::kWindow / kWarpSize;
  UpdateQueue& queue = *launch.queue;
  __shared__ uint64_t batch;
  const uint64_t started = Waiter::clock();
  if (threadIdx.x == 0) batch = queue.begin(launch.number);
  // One that has come too late for its batch does not stay at all.
  for (uint64_t idle = 0;; idle = kIdleNanoseconds) {
    if (threadIdx.x == 0) {
      const uint64_t limit = lesser(Waiter::clock() + idle, started + kLifeNanoseconds);
      const uint64_t last = batch;
      do batch = queue.next(last);
      while (batch == 0 && Waiter::clock() < limit);
    }
    __syncthreads();
    const unsigned count = UpdateQueue::updates_in(batch);
    if (count == 0) break;
    // Neighbours go to different warps, so that a few large puts are copied side by side.
    const unsigned index = threadIdx.x % kWarpSize * kWarps + threadIdx.x / kWarpSize;
    for (unsigned first = 0; first < count; first += UpdateQueue::kWindow) {
      if (first != 0) release_fence();
      apply_window(first + index < count ? &queue.updates[first + index] : nullptr);
    }
    if (threadIdx.x == 0) queue.finish(batch);
    if (__syncthreads_or(Waiter::clock() >= started + kLifeNanoseconds) != 0) break;
  }
  if (threadIdx.x == 0) queue.end(launch.number);
}

ONESIDE_KERNEL(oneside_take_offer, NoArguments) {
  if (__syncthreads_or(threadIdx.x == 0 && enter_offer()) == 0) return;
  copy_offer().copy(Block{});
  __syncthreads();
  if (threadIdx.x == 0) leave_offer();
}

ONESIDE_KERNEL(oneside_post, Request) {
  in_stream_order([&] { post_request(launch); });
}

ONESIDE_KERNEL(oneside_post_strided, StridedPost) {
  in_stream_order([&] {
    if (give_to_nic(Block{}, launch.kind, launch.strided, launch.pe)) return;
    fifo().transfer(Block{}, launch.kind, launch.strided, launch.pe);
    end_detour(Block{});
  });
}

ONESIDE_KERNEL(oneside_try_nic, NicTrialLaunch) {
  NicPoster{launch.nic, false}.atomic({AtomicOp::add, 8, 1}, launch.word, launch.pe, false);
}

ONESIDE_KERNEL(oneside_update, UpdateLaunch) { serve_updates(launch); }

ONESIDE_KERNEL(oneside_move, WorkerLaunch) { work_across_islands(launch, NoReducer{}); }

ONESIDE_KERNEL(oneside_reduce, WorkerLaunch) {
  work_across_islands(launch, AnyReduction{launch.call.reduction});
}

}  // namespace oneside
#endif
