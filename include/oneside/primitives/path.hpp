#pragma once

#include "oneside/primitives/processor.hpp"

namespace oneside {

/// Who makes the read-modify-writes of a PE's words. Those of GPUs, CPUs and NICs are not atomic
/// with each other, so a word has one agent.
enum class AtomicAgent : uint8_t {
  proxy,   ///< The owner's proxy.
  native,  ///< The caller, with its processor's own instructions.
  locks,   ///< The caller, with a load and a store under AtomicLocks.
};

/// How one PE reaches another: an entry of the PathTable, which the host and kernels both read.
struct Path {
  /// If the peer is mapped, its copy of an object lies this many strides above this PE's.
  int16_t distance;
  bool mapped;  ///< If not, it is reached through the job's transport.
  AtomicAgent atomics;
};

}  // namespace oneside
