#pragma once

#include "oneside/primitives/atomic_gate.hpp"
#include "oneside/primitives/atomic_locks.hpp"

// Atomics on mapped PEs, in any job.

namespace oneside {

ONESIDE_INLINE AtomicLocks atomic_locks() {
  const DeviceState& job = oneside_device_state;
  const AtomicLocks locks{opaque(job.atomic_locks), opaque(job.stride), opaque(job.island_rank),
                          opaque(job.island_size)};
  __builtin_assume(__isGlobal(locks.memory));
  return locks;
}

/// Atomic with those of the island's GPUs, but not with a proxy's.
ONESIDE_INLINE uint64_t apply_among_gpus(const Atomic& atomic, void* word) {
  if (oneside_device_state.atomic_locks == nullptr || is_load_or_store(atomic.op))
    return apply(atomic, word);
  return atomic_locks().apply(atomic, word);
}

/// `word` is that of the PE at `distance`.
ONESIDE_INLINE uint64_t apply_in_island(const Atomic& atomic, void* word, int distance) {
  if (is_load_or_store(atomic.op)) return apply(atomic, word);
  AtomicGate* const gates = oneside_device_state.gates;
  if (gates != nullptr) gates[distance].enter();
  const uint64_t before = apply_among_gpus(atomic, word);
  if (gates != nullptr) gates[distance].leave_after(before);
  return before;
}

}  // namespace oneside
