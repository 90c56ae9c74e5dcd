#pragma once

// The checked forms of the calls in device_calls.cuh. Without ONESIDE_CHECK there is nothing here.

#ifndef ONESIDE_CHECK
#define ONESIDE_IF_CHECKING(...)
#else
/// The statements run only in a job that has checks on.
#define ONESIDE_IF_CHECKING(...)                 \
  do {                                           \
    if (oneside_device_state.check != nullptr) { \
      __VA_ARGS__;                               \
    }                                            \
  } while (false)

#include "oneside/nvshmem/device_job.cuh"
#include "oneside/primitives/collective.hpp"
#include "oneside/primitives/gpu/delay_queue.hpp"
#include "oneside/primitives/transfer.hpp"
#include "oneside/primitives/wait.hpp"

namespace oneside::nvshmem::checked {

ONESIDE_INLINE CheckState& state() { return *oneside_device_state.check; }

ONESIDE_INLINE bool is_allocated(uint64_t offset, uint64_t bytes) {
  const CheckState& check = state();
  const auto edition = static_cast<uint32_t>(acquire_word(&check.edition, 4));
  unsigned below = 0;  // In the end, how many allocations start at or below `offset`.
  ONESIDE_NO_UNROLL
  for (unsigned above = load(check.allocation_count); below < above;) {
    const unsigned middle = (below + above) / 2;
    load(check.allocations[middle].begin) <= offset ? below = middle + 1 : above = middle;
  }
  const uint64_t end = below == 0 ? 0 : load(check.allocations[below - 1].end);
  if (offset < end && bytes <= end - offset) return true;
  // A table that was changing proves nothing.
  acquire_fence();
  return edition % 2 != 0 || load(check.edition) != edition;
}

enum class Buffer { symmetric, local };

/// A local buffer may be anywhere, but if it is in the heap it must be allocated.
[[maybe_unused]] static __device__ __noinline__ void check_range(Buffer buffer, const void* address,
                                                                 uint64_t bytes) {
  const uint64_t offset = address_of(address) - address_of(oneside_device_state.heap);
  const uint64_t span = oneside_device_state.heap_span;
  // The upper half holds registered buffers.
  const bool good =
      offset < span / 2 ? is_allocated(offset, bytes) : offset < span || buffer == Buffer::local;
  if (!good && bytes != 0) publish_fault(FaultKind::bad_range, address_of(address), bytes);
}

ONESIDE_INLINE void check_word(const void* word, unsigned width, size_t count = 1) {
  if (address_of(word) % width != 0) publish_fault(FaultKind::misaligned, address_of(word), width);
  check_range(Buffer::symmetric, word, width * count);
}

template <class Group>
ONESIDE_INLINE void check_buffers(Group group, const void* symmetric, const void* local,
                                  size_t bytes) {
  if (group.rank() != 0) return;
  check_range(Buffer::symmetric, symmetric, bytes);
  check_range(Buffer::local, local, bytes);
}

ONESIDE_INLINE void check_elements(Buffer buffer, const void* first, int64_t stride,
                                   const Strided& s) {
  if (s.count == 0) return;
  const uint64_t reach = (s.count - 1) * (stride < 0 ? -stride : stride) * s.width;
  check_range(buffer, static_cast<const char*>(first) - (stride < 0 ? reach : 0), reach + s.width);
}

template <class Group>
ONESIDE_INLINE void put_strided(Group group, const Strided& s) {
  if (group.rank() != 0) return;
  check_elements(Buffer::symmetric, s.to, s.to_stride, s);
  check_elements(Buffer::local, s.from, s.from_stride, s);
}

template <class Group>
ONESIDE_INLINE void get_strided(Group group, const Strided& s) {
  put_strided(group,
              {const_cast<void*>(s.from), s.to, s.from_stride, s.to_stride, s.count, s.width});
}

/// Moves all but the last few bytes at once; those, and then `signal`, may be held back.
template <class Source, class Group>
ONESIDE_INLINE void transfer_late(Group group, void* to, const void* from, size_t bytes,
                                  bool source_stays, const Signal& signal = {}) {
  const auto tail = static_cast<uint32_t>(lesser<size_t>(bytes, DelayQueue::kMostBytes));
  transfer<Source>(group, to, from, bytes - tail);
  if (group.rank() == 0 && (tail != 0 || signal.word != nullptr)) {
    if (signal.word != nullptr && tail == 0) release_fence();
    post(state(),
         {static_cast<char*>(to) + bytes - tail, static_cast<const char*>(from) + bytes - tail,
          tail, signal.update(), signal.word},
         source_stays);
  }
  group.sync();
}

/// Shared memory and a stack cannot be reached later, or by another thread.
ONESIDE_INLINE bool can_wait(const void* local, Mode mode) {
  return mode == Mode::nbi && __isGlobal(local);
}

// The peer's address in these two is where it is mapped.

template <class Group>
ONESIDE_INLINE void put(Group group, void* dest, const void* source, size_t bytes, Mode mode,
                        const Signal& signal = {}) {
  transfer_late<FromLocal>(group, dest, source, bytes, can_wait(source, mode), signal);
}

/// Returns whether it has dealt with the transfer too.
template <class Group>
ONESIDE_INLINE bool get(Group group, void* dest, const void* source, size_t bytes, Mode mode) {
  if (!can_wait(dest, mode)) return false;
  transfer_late<FromSymmetric>(group, dest, source, bytes, true);
  return true;
}

/// Polling must not keep what is held back from arriving.
ONESIDE_INLINE void make_progress() {
  if (load(state().delay_queue.taken) != 0 && throw_dice(state()) % 16 == 0) flush_delayed(state());
}

ONESIDE_INLINE uint64_t atomic(const Atomic& operation, void* mapped, int pe) {
  if (load(state().delay_queue.taken) != 0) flush_delayed(state(), mapped);
  if (operation.op == AtomicOp::set && pe != oneside_device_state.my_pe) {
    post(state(), {nullptr, nullptr, 0, operation, mapped}, true);
    return 0;
  }
  const uint64_t before = apply(operation, mapped);
  if (operation.op != AtomicOp::fetch) linger(state().delay_queue);
  make_progress();
  return before;
}

ONESIDE_INLINE uint64_t wait_or_test(Query query, const WaitSet& set, size_t* indices) {
  if (set.count != 0) check_word(set.words, set.width, set.count);
  const auto poll = [&](Query test) {
    make_progress();
    return oneside::wait_or_test(test, set, indices);
  };
  switch (query) {
    case Query::wait_any:
      return wait_for_test(set, kNoIndex, [&] { return poll(Query::test_any); });
    case Query::wait_some: return wait_for_test(set, 0, [&] { return poll(Query::test_some); });
    case Query::wait_word:
    case Query::wait_all: break;
    default: return poll(query);
  }
  uint64_t seen = 0;
  for (size_t i = 0; i < set.count; ++i) {
    for (Backoff backoff; set.includes(i);
         backoff.again(set.awaited(WaitKind::all_words, i), seen)) {
      seen = acquire_word(set.word(i), set.width);
      if (set.holds(seen, set.operand_of(i))) break;
      make_progress();
    }
  }
  return seen;
}

/// Checks the buffers, claims the team for this group, and completes what the PE has held back.
template <class Group>
ONESIDE_INLINE void enter_collective(Group group, nvshmem_team_t team, const Collective& call) {
  const Members members = team_or_none(group, team).members;
  require(members.size != 0, FaultKind::bad_team, team);
  if (group.rank() != 0) return;
  if (call.moves_data()) {
    check_range(Buffer::symmetric, call.dest.local, call.dest_bytes(members.size));
    if (call.kind != CollectiveKind::broadcast || call.root == members.rank) {
      check_range(call.reduces() ? Buffer::symmetric : Buffer::local, call.source.local,
                  call.source_bytes(members.size));
    }
  }
  if (atomicExch(&state().team_in_use(team), 1) != 0)
    publish_fault(FaultKind::team_in_use, team, 0);
  // Long enough for a second group that nothing keeps out to come in.
  __nanosleep(kLingerNanoseconds / 4);
  flush_delayed(state());
}

template <class Group>
ONESIDE_INLINE void leave_collective(Group group, nvshmem_team_t team) {
  if (group.rank() == 0) {
    atomicExch(&state().team_in_use(team), 0);
    release_fence();
  }
  group.sync();
}

}  // namespace oneside::nvshmem::checked
#endif
