#pragma once

#include "oneside/primitives/atomic.hpp"

// The FIFO through which a kernel's threads ask the proxy to reach unmapped peers. Plain data, laid
// out alike on both processors, and zero at the start. fifo_writer.hpp has the threads' side.

namespace oneside {

enum class RequestKind : uint8_t { put, get, atomic, quiet, collective };

/// Addresses are this PE's own. Members that do not apply are zero.
struct Request {
  RequestKind kind;
  AtomicOp op;    ///< On `word`: an atomic's, or that of a put's signal.
  uint8_t width;  ///< Of `word`.
  uint8_t flags;
  int32_t target;    ///< A PE, or a collective's team.
  uint64_t remote;   ///< Symmetric: a put's or a collective's destination, or a get's source.
  uint64_t local;    ///< The other buffer.
  uint64_t bytes;    ///< For a collective, those of its source that are carried.
  uint64_t word;     ///< Symmetric; 0 for a put with no signal. A collective's name, if it has one.
  uint64_t operand;  ///< Or Collective::bytes.
  uint64_t expected;  ///< Or Collective::code().

  /// The local bytes travel in the slot's payload.
  static constexpr uint8_t kInline = 1;
  /// The thread waits until its buffer is free or filled, or its atomic has been applied.
  static constexpr uint8_t kAwaited = 2;
  /// This is not the last piece of the carried bytes. A signal or a collective goes with the last.
  static constexpr uint8_t kContinued = 4;

  ONESIDE_INLINE bool has(uint8_t flag) const { return (flags & flag) != 0; }
  static ONESIDE_INLINE constexpr uint8_t flags_for(bool inlined, bool awaited) {
    return (inlined ? kInline : 0) | (awaited ? kAwaited : 0);
  }
};

/// Requests are numbered from 1, going round at 2^32, and the proxy takes them in that order.
struct FifoMemory {
  static constexpr uint32_t kSlots = 4096;
  static constexpr unsigned kPayloadBytes = 128;

  struct alignas(64) Slot {
    Request request;
    alignas(64) uint64_t payload[kPayloadBytes / 8];
    uint32_t answered;   ///< The proxy sets it to an awaited request's number.
    uint32_t collected;  ///< The thread then does the same, and the slot is free.
  };

  /// A slot is ready once the lower half of its stamp is its request's number. The upper half has
  /// changed since the request before if a fence lies between them.
  uint64_t stamps[kSlots];
  /// The slots of this request and all before it are free.
  alignas(64) uint32_t retired;
  Slot slots[kSlots];

  /// A word for each team follows. A collective may last for as long as other threads need the
  /// FIFO, so it gives its slot back at once, and the proxy puts its number here at the end.
  static ONESIDE_INLINE constexpr size_t bytes(int teams) {
    return sizeof(FifoMemory) + teams * sizeof(uint32_t);
  }
  ONESIDE_INLINE uint32_t& collective_done(int team) {
    return reinterpret_cast<uint32_t*>(this + 1)[team];
  }
};

/// What the writers share. It is apart because a GPU has no atomics on host memory.
struct FifoCounters {
  uint64_t last_stamp;
  uint32_t known_retired;  ///< FifoMemory::retired as it was last read.
};

}  // namespace oneside
