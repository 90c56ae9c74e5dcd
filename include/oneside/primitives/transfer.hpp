#pragma once

#include "oneside/primitives/atomic.hpp"
#include "oneside/primitives/group.hpp"

#if ONESIDE_ON_GPU
#include "oneside/primitives/gpu/copy.hpp"
#else
#include "oneside/primitives/cpu/copy.hpp"
#endif

// Transfers between this PE and a mapped peer. Every thread of the group makes the call with the
// same arguments. On return the local buffer is free, or filled; a put has arrived only after
// complete_stores().

namespace oneside {

/// When a call gives its local buffer back. With a mapped peer, only the host of a GPU job has
/// reason to wait until quiet.
enum class Mode { blocking, nbi };

/// `Source` is FromLocal for a put and FromSymmetric for a get.
template <class Source, class Group>
ONESIDE_INLINE void transfer(Group group, void* to, const void* from, size_t bytes) {
  group.sync();  // Another thread may still be filling the source, or reading the destination.
  copy<Source>(group, to, from, bytes);
  group.sync();
}

/// `count` elements of `width` bytes; the strides count elements and may be negative.
struct Strided {
  void* to;
  const void* from;
  int64_t to_stride;
  int64_t from_stride;
  size_t count;
  unsigned width;
};

template <class Source, class Group>
ONESIDE_INLINE void transfer(Group group, const Strided& s) {
  group.sync();
  copy_strided<Source>(group, s.to, s.from, s.to_stride, s.from_stride, s.count, s.width);
  group.sync();
}

struct Signal {
  void* word;
  uint64_t value;
  bool add;  ///< Otherwise it sets.

  ONESIDE_INLINE Atomic update() const {
    return {add ? AtomicOp::add : AtomicOp::set, sizeof value, value};
  }
};

/// Follows a transfer(): whoever acquires the signal sees the data.
template <class Group>
ONESIDE_INLINE void send_after_transfer(Group group, const Signal& signal) {
  if (group.rank() == 0) {
    release_fence();
    apply(signal.update(), signal.word);
  }
  group.sync();  // So that any thread's next fence covers the signal.
}

template <class Group>
ONESIDE_INLINE void put_with_signal(Group group, void* to, const void* from, size_t bytes,
                                    const Signal& signal) {
  transfer<FromLocal>(group, to, from, bytes);
  send_after_transfer(group, signal);
}

}  // namespace oneside
