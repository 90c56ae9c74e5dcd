#pragma once

#include "oneside/primitives/fifo.hpp"
#include "oneside/primitives/large_collective.hpp"

// In a collective that spans islands, a CPU thread deals with the network, and tells the GPU's
// threads that made the call what to copy and reduce within the island. So the algorithms exist
// once, and a kernel carries only this loop.

namespace oneside {

/// One team's, in pinned host memory, and zero between collectives but for the step.
struct alignas(64) StepQueue {
  static constexpr unsigned kMostWorkers = 32;
  static constexpr size_t kLeastPartBytes = 32 << 10;

  /// Which part of the step a worker takes. With no `parts`, the collective is over.
  struct Order {
    uint8_t is_given;
    uint8_t part;
    uint16_t parts;
  };
  /// A group of the GPU's threads. None waits for another, since they may not all have room.
  struct alignas(64) Worker {
    alignas(4) Order order;  ///< The CPU gives it, and the worker clears it when it is done.
    uint32_t is_present;
  };
  /// `count` times, the next `sources` buffers are combined into each of the next `targets`.
  struct alignas(16) Step {
    uint64_t bytes;
    uint16_t count;
    uint16_t sources;
    uint16_t targets;
    bool is_aligned;  ///< Whether `bytes` and all buffers are, to sixteen bytes.
  };

  Worker workers[kMostWorkers];
  Step step;

  /// How many buffers follow, in an island of `pes`.
  static ONESIDE_INLINE constexpr unsigned most_buffers(int pes) { return 2 * pes + 16; }
  static ONESIDE_INLINE constexpr size_t bytes(int pes) {
    return sizeof(StepQueue) + divide_up<size_t>(most_buffers(pes), 8) * 64;
  }
  /// The teams' queues follow the FIFO.
  static ONESIDE_INLINE StepQueue& of(FifoMemory& fifo, int team, int pes) {
    return *reinterpret_cast<StepQueue*>(reinterpret_cast<char*>(&fifo + 1) + team * bytes(pes));
  }
  ONESIDE_INLINE char** buffers() { return reinterpret_cast<char**>(&step + 1); }
};

ONESIDE_INLINE Vector combine(NoReducer, Vector /*total*/, Vector next) { return next; }
template <class AnyReducer>
ONESIDE_INLINE Vector combine(AnyReducer reducer, Vector total, Vector next) {
  return reducer(total, next);
}

/// One combination of a step, over `span`, at any alignment.
template <class Group, class AnyReducer>
ONESIDE_INLINE void combine_buffers(Group group, AnyReducer reducer, StepQueue::Step step,
                                    char* const* buffers, Span span) {
  ONESIDE_NO_UNROLL
  for (size_t at = 16 * group.rank(); at < span.size; at += 16 * group.size()) {
    const auto bytes = static_cast<unsigned>(lesser<size_t>(span.size - at, 16));
    Vector total = {};
    ONESIDE_NO_UNROLL
    for (unsigned i = 0; i < step.sources; ++i) {
      const Vector next = load_part(buffers[i] + span.begin + at, bytes);
      total = i == 0 ? next : combine(reducer, total, next);
    }
    ONESIDE_NO_UNROLL
    for (unsigned i = 0; i < step.targets; ++i)
      store_part(buffers[step.sources + i] + span.begin + at, total, bytes);
  }
}

struct Assignment {
  StepQueue::Order order;
  StepQueue::Step step;
  char* const* buffers;
};

template <class Group>
ONESIDE_INLINE Assignment assignment_of(Group, StepQueue& queue, StepQueue::Worker& worker) {
  return {load(worker.order), queue.step, queue.buffers()};
}

/// Waits for a worker's next order, with the thread that has rank 0.
ONESIDE_INLINE void await_order(const StepQueue::Worker& worker) {
  ONESIDE_NO_UNROLL
  for (Waiter waiter; poll_word(&worker.order, sizeof worker.order) == 0;) waiter.rest();
  end_polling();
}

/// Works for a collective until it is over. The first worker has posted it, and each other has set
/// its `is_present`.
template <class Group, class AnyReducer>
ONESIDE_INLINE void take_steps(Group group, StepQueue& queue, unsigned index, AnyReducer reducer) {
  StepQueue::Worker& worker = queue.workers[index];
  ONESIDE_NO_UNROLL
  for (bool is_over = false; !is_over;) {
    if (group.rank() == 0) await_order(worker);
    group.sync();
    const auto [order, step, buffers] = assignment_of(group, queue, worker);
    is_over = order.parts == 0;
    if (!is_over) {
      const Span span = part_of(step.bytes, order.part, order.parts);
      ONESIDE_NO_UNROLL
      for (unsigned i = 0; i < step.count; ++i) {
        combine_buffers(group, reducer, step, buffers + i * (step.sources + step.targets), span);
      }
    }
    group.sync();
    if (group.rank() != 0) continue;
    if (is_over) store(worker.is_present, uint32_t{0});
    if (!is_over) release_fence();
    store(worker.order, {});
  }
  group.sync();
}

}  // namespace oneside
