#pragma once

#include "oneside/nvshmem/constants.h"
#include "oneside/primitives/backoff.hpp"
#include "oneside/primitives/device_state.hpp"
#include "oneside/primitives/team.hpp"

// A kernel's view of its job: finding peers and teams, and ending the job when it cannot.

namespace oneside::nvshmem {

/// Hands the fault to the host, which says what happened. The thread waits for the end of the job,
/// and exits.
ONESIDE_INLINE void publish_fault(FaultKind kind, int64_t value, uint64_t bytes) {
  if (claim(Waiter::claims().fault)) {
    Fault& fault = Waiter::wait_table().fault;
    fault.block = Waiter::block();
    fault.thread = Waiter::thread();
    fault.value = value;
    fault.bytes = bytes;
    release_fence();
    store(fault.kind, kind);
  }
  while (load(Waiter::wait_table().leave) == 0) __nanosleep(500000);
  asm volatile("exit;");
}

/// The assembler refuses to cap the registers of a function that is known not to return.
ONESIDE_CAPPED void publish_fault_or_assert(FaultKind kind, int value) {
  if (oneside_device_state.n_pes != 0) return publish_fault(kind, value, 0);
  // There is no host to tell. An assertion prints, and fails the launch.
  const char* const text =
      "oneside: this kernel has no job; launch it after nvshmem_init and the first allocation or "
      "barrier, with no cudaDeviceReset since, and call nvshmemx_cumodule_init on a module that "
      "the program loads itself";
#ifdef __CUDACC_RTC__
  __assertfail(text, "", 0, "", 1);
#else
  __assert_fail(text, "", 0, "");
#endif
  __trap();
}

/// As publish_fault(), also outside a job.
[[noreturn]] ONESIDE_INLINE void raise_fault(FaultKind kind, int value) {
  publish_fault_or_assert(kind, value);
  __builtin_unreachable();
}

ONESIDE_INLINE bool is_below(int value, int end) {
  return static_cast<unsigned>(value) < static_cast<unsigned>(end);
}

/// Outside a job every count is zero, so each range check also catches a module with no job.
ONESIDE_INLINE void require(bool condition, FaultKind kind, int value) {
  if (__builtin_expect(!condition, false)) raise_fault(kind, value);
}

ONESIDE_INLINE Symmetric symmetric(const void* address) {
  return {const_cast<char*>(static_cast<const char*>(address)), oneside_device_state.stride};
}

/// Where a kernel's call goes.
struct Route {
  bool direct;  ///< Whether the kernel carries it out by itself.
  int distance;

  /// The peer's copy, if the route is direct.
  ONESIDE_INLINE char* at(const void* address) const {
    const auto upper_half = static_cast<uint32_t>(oneside_device_state.stride >> 32);
    char* const mapped = symmetric(address).local + (uint64_t{distance * upper_half} << 32);
    __builtin_assume(__isGlobal(mapped));
    return mapped;
  }

  /// The same in one instruction, which the compiler can share with no other address.
  ONESIDE_INLINE void* word_at(const void* address) const {
    void* mapped;
    asm volatile(
        "{ .reg .b32 l, h; mov.b64 {l, h}, %1; mad.lo.u32 h, %2, %3, h; mov.b64 %0, {l, h}; }"
        : "=l"(mapped)
        : "l"(address), "r"(distance),
          "r"(static_cast<uint32_t>(oneside_device_state.stride >> 32)));
    return mapped;
  }
};

/// None is direct to a PE that does not exist.
ONESIDE_INLINE Route route_to(int pe) {
  const DeviceState& job = oneside_device_state;
  const auto bit = static_cast<unsigned>(pe) % 32;
  const auto word = job.paths[static_cast<unsigned>(pe) / 32 % DeviceState::kPathWords];
  const bool direct = is_below(pe, job.n_pes) && (word.mapped >> bit & 1) != 0;
  return {__builtin_expect(direct, true) != 0,
          word.first_distance + __popc(word.mapped & ((1U << bit) - 1))};
}

/// The route in the usual job, which takes one comparison, where the table's lookup would add a
/// tenth to a signal's trip. If it is not direct, route_to() decides.
ONESIDE_INLINE Route shortcut_to(int pe) {
  const DeviceState& job = oneside_device_state;
  return {__builtin_expect(is_below(pe, job.plain_pes), true) != 0, pe - job.my_pe};
}

ONESIDE_INLINE TeamArea* area_of(nvshmem_team_t team) {
  char* const area = oneside_device_state.teams +
                     uint64_t{oneside_device_state.team_bytes} * static_cast<unsigned>(team);
  __builtin_assume(__isGlobal(area));
  return reinterpret_cast<TeamArea*>(area);
}

/// Begins a collective. The team has no members if it does not exist. That is the caller's to test,
/// with the rest, so that it can work while the team's loads travel.
template <class Group>
ONESIDE_INLINE Team team_or_none(Group group, nvshmem_team_t number) {
  require(is_below(number, oneside_device_state.team_count), FaultKind::bad_team, number);
  group.sync();
  return {area_of(number), oneside_device_state.stride};
}

ONESIDE_INLINE int n_pes(Thread) {
  require(oneside_device_state.n_pes != 0, FaultKind::bad_pe, 0);
  return oneside_device_state.n_pes;
}

ONESIDE_INLINE int my_pe(Thread thread) {
  n_pes(thread);
  return oneside_device_state.my_pe;
}

ONESIDE_INLINE Members members_or_none(Thread thread, nvshmem_team_t team) {
  n_pes(thread);
  if (!is_below(team, oneside_device_state.team_count)) return Members::none();
  const Members members = area_of(team)->members();
  return members.size != 0 ? members : Members::none();
}

ONESIDE_INLINE void* pointer_to(Thread thread, const void* address, int pe) {
  const DeviceState& job = oneside_device_state;
  const bool ours = address_of(address) - address_of(job.heap) < job.heap_span;
  n_pes(thread);
  const Route route = route_to(pe);
  return route.direct && ours ? symmetric(address).at(route.distance) : nullptr;
}

ONESIDE_INLINE void* multicast_pointer(Thread thread, nvshmem_team_t team, const void* address) {
  n_pes(thread);
  if (!is_below(team, oneside_device_state.team_count)) return nullptr;
  const TeamArea& area = *area_of(team);
  const bool covered =
      address_of(address) - address_of(oneside_device_state.heap) < area.multicast_bytes;
  return covered ? symmetric(address).local + area.multicast_reach : nullptr;
}

ONESIDE_INLINE void exit_job(Thread, int status) { raise_fault(FaultKind::global_exit, status); }

}  // namespace oneside::nvshmem
