#pragma once

#include "oneside/primitives/collective.hpp"
#include "oneside/primitives/transfer.hpp"
#include "oneside/primitives/wait.hpp"

namespace oneside {

/// A call from the host: either done on return, or put on a stream.
struct Call {
  const char* name;
  bool on_stream = false;
  void* stream = nullptr;
};

/// Carries out host and stream calls on one kind of memory. Addresses are already checked, and
/// translated to the peer's; only a NetworkEngine takes far ones. Any thread may call, but only one
/// at a time in a team's collectives.
class Engine {
 public:
  virtual ~Engine() = default;

  virtual void copy(const Call& call, void* to, const void* from, size_t bytes, Mode mode) = 0;
  virtual void copy(const Call& call, const Strided& strided) = 0;
  virtual void put_with_signal(const Call& call, void* to, const void* from, size_t bytes,
                               const Signal& signal, Mode mode) = 0;
  /// Also serves single loads and stores, of any width. A stream call returns only a fetch's value.
  virtual uint64_t atomic(const Call& call, const Atomic& atomic, void* word) = 0;
  /// As atomic(), for a caller that needs no result, and so need not wait.
  virtual void update(const Call& call, const Atomic& operation, void* word) {
    atomic(call, operation, word);
  }
  /// A stream takes only wait_word and wait_all, and returns nothing.
  virtual uint64_t query(const Call& call, Query query, const WaitSet& set, size_t* indices) = 0;
  /// Keeps this PE's earlier host calls ahead of its later ones to the same PE.
  virtual void fence(const Call& call) { quiet(call); }
  /// Completes this PE's earlier host calls.
  virtual void quiet(const Call& call) = 0;
  /// As quiet(), just ahead of a barrier, which has a fence of its own.
  virtual void quiet_for_barrier(const Call& call) { quiet(call); }
  virtual void collective(const Call& call, int team, const Collective& collective) = 0;
  /// Done on return.
  virtual void zero(void* address, size_t bytes) = 0;
};

}  // namespace oneside
