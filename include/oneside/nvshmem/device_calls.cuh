#pragma once

#include "oneside/nvshmem/device_check.cuh"
#include "oneside/nvshmem/device_job.cuh"
#include "oneside/primitives/run_collective.hpp"
#include "oneside/primitives/wait.hpp"

// What the API's names forward to in a kernel. src/api/nvshmem/calls.hpp is the host's twin.

namespace oneside::nvshmem {

template <class Group>
ONESIDE_INLINE void put(Group group, void* dest, const void* source, size_t count, size_t width,
                        int pe, [[maybe_unused]] Release release) {
  ONESIDE_IF_CHECKING(return checked::put(group, dest, source, count * width, pe, release));
  transfer<FromLocal>(group, remote(dest, pe), source, count * width);
}

template <class Group>
ONESIDE_INLINE void get(Group group, void* dest, const void* source, size_t count, size_t width,
                        int pe, [[maybe_unused]] Release release) {
  ONESIDE_IF_CHECKING(if (checked::get(group, dest, source, count * width, pe, release)) return );
  transfer<FromSymmetric>(group, dest, remote(source, pe), count * width);
}

template <class Group>
ONESIDE_INLINE void put_strided(Group group, Strided strided, int pe) {
  ONESIDE_IF_CHECKING(checked::put_strided(group, strided));
  strided.to = remote(strided.to, pe);
  transfer<FromLocal>(group, strided);
}

template <class Group>
ONESIDE_INLINE void get_strided(Group group, Strided strided, int pe) {
  ONESIDE_IF_CHECKING(checked::get_strided(group, strided));
  strided.from = remote(strided.from, pe);
  transfer<FromSymmetric>(group, strided);
}

ONESIDE_INLINE Signal signal_to(uint64_t* word, uint64_t value, int op, int pe) {
  require(op == NVSHMEM_SIGNAL_SET || op == NVSHMEM_SIGNAL_ADD, FaultKind::bad_operator, op);
  ONESIDE_IF_CHECKING(checked::check_word(word, sizeof *word));
  return {remote(word, pe), value, op == NVSHMEM_SIGNAL_ADD};
}

template <class Group>
ONESIDE_INLINE void put_signal(Group group, void* dest, const void* source, size_t count,
                               size_t width, uint64_t* word, uint64_t value, int op, int pe,
                               [[maybe_unused]] Release release) {
  ONESIDE_IF_CHECKING(return checked::put(group, dest, source, count * width, pe, release,
                                          signal_to(word, value, op, pe)));
  put_with_signal(group, remote(dest, pe), source, count * width, signal_to(word, value, op, pe));
}

ONESIDE_INLINE void signal_op(Thread, uint64_t* word, uint64_t value, int op, int pe) {
  ONESIDE_IF_CHECKING(return checked::send(signal_to(word, value, op, pe), pe));
  send(signal_to(word, value, op, pe));
}

ONESIDE_INLINE uint64_t signal_fetch(Thread, const uint64_t* word) {
  ONESIDE_IF_CHECKING(checked::check_word(word, sizeof *word); checked::make_progress());
  return acquire_word(word, 8);
}

ONESIDE_INLINE uint64_t atomic(Thread, const Atomic& operation, const void* word, int pe) {
  ONESIDE_IF_CHECKING(checked::check_word(word, operation.width));
  ONESIDE_IF_CHECKING(return checked::atomic(operation, remote(word, pe), pe));
  return apply(operation, remote(word, pe));
}

ONESIDE_INLINE void fence(Thread) {
  ONESIDE_IF_CHECKING(settle(checked::state()));
  release_fence();
}

ONESIDE_INLINE void quiet(Thread) {
  ONESIDE_IF_CHECKING(settle(checked::state()));
  complete_stores();
}

ONESIDE_INLINE Compare comparison(Thread, int cmp) {
  require(is_below(cmp, NVSHMEM_CMP_GE + 1), FaultKind::bad_operator, cmp);
  return static_cast<Compare>(cmp);
}

ONESIDE_INLINE uint64_t ask(Thread, Query query, const WaitSet& set, size_t* indices) {
  ONESIDE_IF_CHECKING(return checked::ask(query, set, indices));
  return answer(query, set, indices);
}

template <class Group>
ONESIDE_INLINE int barrier(Group group, nvshmem_team_t team) {
  ONESIDE_IF_CHECKING(checked::enter_collective(group, team, {CollectiveKind::barrier}));
  meet(group, team_of(group, team), Collective{CollectiveKind::barrier});
  ONESIDE_IF_CHECKING(checked::leave_collective(group, team));
  return NVSHMEMX_SUCCESS;
}

template <CollectiveKind Kind, class Group>
ONESIDE_OUTLINE void move_bytes(Group group, nvshmem_team_t number, void* dest, const void* source,
                                size_t bytes, int root) {
  const Team team = team_of(group, number);
  if (Kind != CollectiveKind::broadcast) root = 0;
  require(is_below(root, team.members.size), FaultKind::bad_root, root);
  run_collective(group, team, {Kind, bytes, symmetric(dest), symmetric(source), root}, NoReducer{});
}

template <CollectiveKind Kind, class Group>
ONESIDE_INLINE int move_data(Group group, nvshmem_team_t team, void* dest, const void* source,
                             size_t count, size_t width, int root) {
  ONESIDE_IF_CHECKING(checked::enter_collective(
      group, team, {Kind, count * width, symmetric(dest), symmetric(source), root}));
  move_bytes<Kind>(group, team, dest, source, count * width, root);
  ONESIDE_IF_CHECKING(checked::leave_collective(group, team));
  return NVSHMEMX_SUCCESS;
}

/// `Loop` is loop_element(element, Op), so that many types share one copy.
template <Element Loop, Operator Op, class Group>
ONESIDE_OUTLINE void reduce_bytes(Group group, bool scatter, Element element, nvshmem_team_t team,
                                  void* dest, const void* source, size_t bytes) {
  const auto kind = scatter ? CollectiveKind::reducescatter : CollectiveKind::allreduce;
  run_collective(group, team_of(group, team),
                 {kind, bytes, symmetric(dest), symmetric(source), 0, {element, Op}},
                 Reducer<Loop, Op>{});
}

template <class T, Operator Op, class Group>
ONESIDE_INLINE int reduce(Group group, CollectiveKind kind, nvshmem_team_t team, void* dest,
                          const void* source, size_t count) {
  constexpr Element element = ElementOf<T>::value;
  ONESIDE_IF_CHECKING(checked::enter_collective(
      group, team, {kind, count * sizeof(T), symmetric(dest), symmetric(source)}));
  reduce_bytes<loop_element(element, Op), Op>(group, kind == CollectiveKind::reducescatter, element,
                                              team, dest, source, count * sizeof(T));
  ONESIDE_IF_CHECKING(checked::leave_collective(group, team));
  return NVSHMEMX_SUCCESS;
}

}  // namespace oneside::nvshmem
