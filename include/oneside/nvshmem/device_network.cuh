#pragma once

#include "oneside/nvshmem/device_job.cuh"
#include "oneside/primitives/collective.hpp"
#include "oneside/primitives/fifo_producer.hpp"
#include "oneside/primitives/transfer.hpp"

// The forms of the calls in device_calls.cuh that go through the proxy. A PE that does not exist is
// not mapped either, so this is also where that mistake is caught.

namespace oneside::nvshmem::proxied {

ONESIDE_INLINE bool has_fifo() { return __builtin_expect(oneside_device_state.fifo != nullptr, 0); }

ONESIDE_INLINE FifoProducer fifo() {
  const FifoProducer writer{oneside_device_state.fifo, oneside_device_state.fifo_counters};
  __builtin_assume(__isGlobal(writer.memory));
  return writer;
}

ONESIDE_INLINE void require_pe(int pe) {
  require(is_below(pe, oneside_device_state.n_pes), FaultKind::bad_pe, pe);
}

/// The proxy's copies of other memory than the heap can stall behind the program's cudaFree or
/// cudaMemcpy, which wait for this very kernel.
ONESIDE_INLINE bool proxy_reaches(const void* local) {
  return address_of(local) - address_of(oneside_device_state.heap) < oneside_device_state.heap_span;
}

ONESIDE_INLINE bool is_inline(const void* local, size_t bytes) {
  return bytes <= FifoMemory::kPayloadBytes || !proxy_reaches(local);
}

/// `signal.word` is symmetric, or null. A mapped PE's is updated on return, since the thread's
/// later stores to that PE do not pass through the proxy and could overtake it.
template <class Group>
ONESIDE_OUTLINE void put(Group group, void* dest, const void* source, size_t bytes, int pe,
                         Mode mode, Signal signal = {}) {
  require_pe(pe);
  const bool inlined = is_inline(source, bytes);
  const bool awaited = route_to(pe).direct || (!inlined && mode == Mode::blocking);
  group.sync();
  fifo().send(
      group, {RequestKind::put, signal.add ? AtomicOp::add : AtomicOp::set, sizeof signal.value,
              Request::flags_for(inlined, awaited), pe, address_of(dest), address_of(source), bytes,
              address_of(signal.word), signal.value, 0});
}

template <class Group>
ONESIDE_OUTLINE void get(Group group, void* dest, const void* source, size_t bytes, int pe,
                         Mode mode) {
  require_pe(pe);
  const bool awaited = mode == Mode::blocking || !proxy_reaches(dest);
  group.sync();
  fifo().receive(group, {RequestKind::get, AtomicOp::fetch, 0,
                         Request::flags_for(awaited && is_inline(dest, bytes), awaited), pe,
                         address_of(source), address_of(dest), bytes, 0, 0, 0});
}

template <RequestKind Kind, class Group>
ONESIDE_OUTLINE void transfer(Group group, const Strided& strided, int pe) {
  require_pe(pe);
  group.sync();
  fifo().transfer(group, Kind, strided, pe);
}

/// As for put(), one on a mapped PE is done on return.
ONESIDE_INLINE uint64_t atomic(Atomic operation, const void* word, int pe, bool fetches) {
  return fifo().post_and_wait({RequestKind::atomic, operation.op, operation.width,
                               Request::flags_for(false, fetches || route_to(pe).direct), pe, 0, 0,
                               0, address_of(word), operation.operand, operation.expected});
}

/// For a team that spans islands. A barrier also completes the earlier requests.
template <class Group>
ONESIDE_INLINE void collective(Group group, nvshmem_team_t team, const Members& members,
                               const Collective& call) {
  const bool gives = call.kind != CollectiveKind::broadcast || call.root == members.rank;
  const size_t bytes = call.bytes * (call.scatters() ? members.size : 1);
  // In a reduction, other members read the source where it is.
  const bool inlined =
      call.moves_data() && gives && !call.reduces() && is_inline(call.source.local, bytes);
  fifo().send(
      group, {RequestKind::collective, AtomicOp::fetch, 0, Request::flags_for(inlined, false), team,
              address_of(call.dest.local), address_of(call.source.local), inlined ? bytes : 0, 0,
              call.bytes, call.code()});
}

}  // namespace oneside::nvshmem::proxied
