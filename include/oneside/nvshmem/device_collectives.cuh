#pragma once

#include "oneside/nvshmem/device_check.cuh"
#include "oneside/nvshmem/device_job.cuh"
#include "oneside/nvshmem/device_network.cuh"
#include "oneside/primitives/run_collective.hpp"

// What the API's collectives forward to in a kernel.

namespace oneside::nvshmem {

template <class Group>
ONESIDE_INLINE int barrier(Group group, nvshmem_team_t number) {
  const Collective call{CollectiveKind::barrier};
  ONESIDE_IF_CHECKING(checked::enter_collective(group, number, call));
  const Team team = team_of(group, number);
  if (team.spans_islands()) {
    proxied::collective(group, number, team.members, call);
  } else {
    if (proxied::has_ring()) {
      if (group.rank() == 0) proxied::ring().quiet();
      group.sync();
    }
    meet(group, team, call);
  }
  ONESIDE_IF_CHECKING(checked::leave_collective(group, number));
  return NVSHMEMX_SUCCESS;
}

template <class Group, class AnyReducer>
ONESIDE_INLINE void run_on_team(Group group, nvshmem_team_t number, const Team& team,
                                const Collective& call, AnyReducer reducer) {
  if (team.spans_islands()) return proxied::collective(group, number, team.members, call);
  run_collective(group, team, call, reducer);
}

template <CollectiveKind Kind, class Group>
ONESIDE_OUTLINE void move_bytes(Group group, nvshmem_team_t number, void* dest, const void* source,
                                size_t bytes, int root) {
  const Team team = team_of(group, number);
  if (Kind != CollectiveKind::broadcast) root = 0;
  require(is_below(root, team.members.size), FaultKind::bad_root, root);
  run_on_team(group, number, team, {Kind, bytes, symmetric(dest), symmetric(source), root},
              NoReducer{});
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
  run_on_team(group, team, team_of(group, team),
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
