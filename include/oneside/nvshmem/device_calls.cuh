#pragma once

#include "oneside/nvshmem/device_check.cuh"
#include "oneside/nvshmem/device_job.cuh"
#include "oneside/nvshmem/device_network.cuh"
#include "oneside/primitives/gpu/lent_memory.hpp"
#include "oneside/primitives/wait.hpp"

// What the API's names forward to in a kernel, but for the collectives. src/api/nvshmem/calls.hpp
// is the host's twin. A `queue` is a queue pair, or nothing.

namespace oneside::nvshmem {

template <class Group>
ONESIDE_INLINE void put_mapped(Group group, void* dest, const void* source, size_t bytes, int pe) {
  if (may_copy_in_bulk(group, bytes) &&
      copy_in_bulk(group, route_to(opaque(pe)).at(dest), source, bytes))
    return;
  group.sync();  // Another thread may still be filling the source.
  copy<FromLocal>(group, dest, source, bytes,
                  [=](void* own) { return route_to(opaque(pe)).at(own); });
  group.sync();
}

template <class Group, class... Queue>
ONESIDE_INLINE void put(Group group, void* dest, const void* source, size_t count, size_t width,
                        int pe, Mode mode, Queue... queue) {
  ONESIDE_IF_CHECKING(checked::check_buffers(group, dest, source, count * width));
  if (!shortcut_to(pe).direct) {
    if (!route_to(opaque(pe)).direct)
      return proxied::put(group, dest, source, count * width, pe, mode, {}, queue...);
  }
  ONESIDE_IF_CHECKING(
      return checked::put(group, route_to(pe).at(dest), source, count * width, mode));
  put_mapped(group, dest, source, count * width, pe);
}

template <class Group, class... Queue>
ONESIDE_INLINE void get(Group group, void* dest, const void* source, size_t count, size_t width,
                        int pe, Mode mode, Queue... queue) {
  ONESIDE_IF_CHECKING(checked::check_buffers(group, source, dest, count * width));
  const Route route = route_to(pe);
  if (!route.direct) return proxied::get(group, dest, source, count * width, pe, mode, queue...);
  ONESIDE_IF_CHECKING(
      if (checked::get(group, dest, route.at(source), count * width, mode)) return );
  if (may_copy_in_bulk(group, count * width) &&
      copy_in_bulk(group, dest, route.at(source), count * width))
    return;
  transfer<FromSymmetric>(group, dest, route.at(source), count * width);
}

template <class Group>
ONESIDE_INLINE void put_strided(Group group, Strided strided, int pe) {
  ONESIDE_IF_CHECKING(checked::put_strided(group, strided));
  const Route route = route_to(pe);
  if (!route.direct) return proxied::transfer<RequestKind::put>(group, strided, pe);
  strided.to = route.at(strided.to);
  transfer<FromLocal>(group, strided);
}

template <class Group>
ONESIDE_INLINE void get_strided(Group group, Strided strided, int pe) {
  ONESIDE_IF_CHECKING(checked::get_strided(group, strided));
  const Route route = route_to(pe);
  if (!route.direct) return proxied::transfer<RequestKind::get>(group, strided, pe);
  strided.from = route.at(strided.from);
  transfer<FromSymmetric>(group, strided);
}

ONESIDE_INLINE AtomicOp signal_operation(int op) {
  require(op == NVSHMEM_SIGNAL_SET || op == NVSHMEM_SIGNAL_ADD, FaultKind::bad_operator, op);
  return op == NVSHMEM_SIGNAL_ADD ? AtomicOp::add : AtomicOp::set;
}

template <class Group, class... Queue>
ONESIDE_INLINE void put_signal(Group group, void* dest, const void* source, size_t count,
                               size_t width, uint64_t* word, uint64_t value, int op, int pe,
                               Mode mode, Queue... queue) {
  const bool add = signal_operation(op) == AtomicOp::add;
  const size_t bytes = count * width;
  const bool is_plain = !add || oneside_device_state.plain_pes != 0;
  ONESIDE_IF_CHECKING(checked::check_word(word, sizeof *word);
                      checked::check_buffers(group, dest, source, bytes));
  ONESIDE_IF_CHECKING(if (const Route any = route_to(pe); any.direct && is_plain) {
    return checked::put(group, any.at(dest), source, bytes, mode, {any.at(word), value, add});
  });
  const Route usual = shortcut_to(pe);
  const auto map = [=](void* own) { return shortcut_to(opaque(pe)).at(own); };
  const bool is_wide = is_one_each<Vector>(group, dest, source, bytes);
  // Apart from the other routes and alignments, these two trips take about 5% less time.
  if (usual.direct && (is_wide || is_one_each<uint64_t>(group, dest, source, bytes))) {
    group.sync();
    is_wide ? copy_one_each<FromLocal, Vector>(group, dest, source, bytes, map)
            : copy_one_each<FromLocal, uint64_t>(group, dest, source, bytes, map);
    group.sync();
    return send_after_transfer(group, {map(word), value, add});
  }
  if (usual.direct && (address_of(dest) | address_of(source) | bytes) % sizeof(Vector) == 0 &&
      group.size() >= kLanesOf<Group> && !may_copy_in_bulk(group, bytes)) {
    group.sync();
    // All is opaque, or a loop with this and a reduction would pass 64 registers.
    copy_vectors<FromLocal, kLanesOf<Group>>(
        opaque_group(group), reinterpret_cast<Vector*>(map(dest)),
        static_cast<const Vector*>(opaque(source)), opaque(bytes) / 16);
    group.sync();
    return send_after_transfer(group, {map(word), value, add});
  }
  if (!usual.direct) {
    if (!route_to(opaque(pe)).direct)
      return proxied::put(group, dest, source, bytes, pe, mode, {word, value, add}, queue...);
  }
  put_mapped(group, dest, source, bytes, pe);
  if (is_plain) return send_after_transfer(group, {route_to(opaque(pe)).at(word), value, add});
  if (group.rank() == 0) {
    release_fence();
    proxied::add_to_mapped(group, word, value, pe);
  }
  group.sync();
}

ONESIDE_INLINE uint64_t signal_fetch(Thread, const uint64_t* word) {
  ONESIDE_IF_CHECKING(checked::check_word(word, sizeof *word); checked::make_progress());
  return acquire_word(word, 8);
}

/// Unless it `fetches`, it may return before it is done, and then gives 0.
template <class... Queue>
ONESIDE_INLINE uint64_t atomic(Thread, const Atomic& operation, const void* word, int pe,
                               bool fetches = true, Queue... queue) {
  ONESIDE_IF_CHECKING(checked::check_word(word, operation.width));
  const Route route = shortcut_to(pe);
  ONESIDE_IF_CHECKING(if (const Route any = route_to(pe); any.direct) {
    if (route.direct || is_load_or_store(operation.op))
      return checked::atomic(operation, any.at(word), pe);
    flush_delayed(checked::state(), any.at(word));
  });
  // Two tests, so that the jump over the other routes comes after the access, while that travels.
  void* const mapped = route.word_at(word);
  const uint64_t before = route.direct ? apply(operation, mapped) : 0;
  if (opaque(int{route.direct}) != 0) return before;
  return proxied::atomic(operation, word, pe, fetches, queue...);
}

ONESIDE_INLINE bool atomics_are_emulated(Thread) { return oneside_device_state.plain_pes == 0; }

template <class... Queue>
ONESIDE_INLINE void signal_op(Thread thread, uint64_t* word, uint64_t value, int op, int pe,
                              Queue... queue) {
  atomic(thread, {signal_operation(op), sizeof *word, value}, word, pe, false, queue...);
}

// Programs poll with their own loads and then call either of these as an acquire, so both are full
// fences.

ONESIDE_INLINE void fence(Thread, bool across_lanes = true) {
  ONESIDE_IF_CHECKING(flush_delayed(checked::state()));
  if (has_fifo()) (across_lanes && fifo().has_lanes()) ? proxied::fence_lanes() : fifo().fence();
  complete_stores();
}

ONESIDE_INLINE void quiet(Thread) {
  ONESIDE_IF_CHECKING(flush_delayed(checked::state()));
  if (has_fifo()) proxied::quiet();
  complete_stores();
}

/// A put to a mapped PE has read its source on return.
ONESIDE_INLINE void flush(Thread thread) {
  ONESIDE_IF_CHECKING(flush_delayed(checked::state()));
  if (has_fifo()) quiet(thread);
}

/// Calls `order` on the group's first thread, for what all of them have done.
template <class Group, class Order>
ONESIDE_INLINE void order_for_all(Group group, Order order) {
  group.sync();
  if (group.rank() == 0) order();
  group.sync();
}

template <class Group>
ONESIDE_INLINE void fence(Group group) {
  order_for_all(group, [] { fence(Thread{}); });
}

template <class Group>
ONESIDE_INLINE void quiet(Group group) {
  order_for_all(group, [] { quiet(Thread{}); });
}

template <class Group>
ONESIDE_INLINE void flush(Group group) {
  order_for_all(group, [] { flush(Thread{}); });
}

ONESIDE_INLINE void lend(Thread, void* memory, size_t bytes) { lend_shared_memory(memory, bytes); }
ONESIDE_INLINE void take_back(Thread) { take_back_shared_memory(); }

ONESIDE_INLINE Compare comparison(Thread, int cmp) {
  require(is_below(cmp, NVSHMEM_CMP_GE + 1), FaultKind::bad_operator, cmp);
  return static_cast<Compare>(cmp);
}

ONESIDE_INLINE uint64_t wait_or_test(Thread, Query query, const WaitSet& set, size_t* indices) {
  ONESIDE_IF_CHECKING(return checked::wait_or_test(query, set, indices));
  return oneside::wait_or_test(query, set, indices);
}

}  // namespace oneside::nvshmem
