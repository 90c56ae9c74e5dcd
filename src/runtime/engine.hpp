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
  bool batched = false;  ///< Whether it may wait a little for others to share its message.
};

/// A place in one PE's symmetric memory. An empty transfer has only the `pe`.
struct Remote {
  int pe;
  char* local = nullptr;   ///< The same place in this PE's.
  char* mapped = nullptr;  ///< Null unless the PE is mapped.

  Remote operator+(int64_t bytes) const {
    return {pe, local + bytes, mapped != nullptr ? mapped + bytes : nullptr};
  }
};

struct RemoteSignal {
  Remote word;
  uint64_t value;
  bool add;  ///< Otherwise it sets.

  Signal mapped() const { return {word.mapped, value, add}; }
  Atomic update() const { return mapped().update(); }
};

/// Carries out the host and stream calls that reach other PEs. Their arguments are already checked.
/// Any thread may call, but only one at a time in a team's collectives.
class RmaEngine {
 public:
  virtual ~RmaEngine() = default;

  virtual void put(const Call& call, Remote to, const void* from, size_t bytes, Mode mode) = 0;
  virtual void get(const Call& call, void* to, Remote from, size_t bytes, Mode mode) = 0;
  // The Remote of these is the first element, and takes the place of the Strided's own address.
  virtual void put_strided(const Call& call, Remote to, Strided strided) = 0;
  virtual void get_strided(const Call& call, Strided strided, Remote from) = 0;
  virtual void put_signal(const Call& call, Remote to, const void* from, size_t bytes,
                          const RemoteSignal& signal, Mode mode) = 0;
  /// Also serves single loads and stores, of any width. A stream call returns only a fetch's value.
  virtual uint64_t atomic(const Call& call, const Atomic& atomic, Remote word) = 0;
  /// As atomic(), for a caller that needs no result, and so need not wait.
  virtual void update(const Call& call, const Atomic& operation, Remote word) {
    atomic(call, operation, word);
  }
  /// Keeps this PE's earlier host calls ahead of its later ones to the same PE.
  virtual void fence(const Call& call) { quiet(call); }
  /// Completes this PE's earlier host calls.
  virtual void quiet(const Call& call) = 0;
  virtual void collective(const Call& call, int team, const Collective& collective) = 0;
};

/// All that a job does with its heap's kind of memory.
class Engine : public RmaEngine {
 public:
  /// Within this process's addresses.
  virtual void copy(const Call& call, void* to, const void* from, size_t bytes, Mode mode) = 0;
  /// The same, blocking, where both are in the heap's kind of memory.
  virtual void copy_on_device(const Call& call, void* to, const void* from, size_t bytes) {
    copy(call, to, from, bytes, Mode::blocking);
  }
  /// Done on return.
  virtual void zero(void* address, size_t bytes) = 0;
  /// A stream takes only wait_word and wait_all, and returns nothing.
  virtual uint64_t query(const Call& call, Query query, const WaitSet& set, size_t* indices) = 0;
  /// As quiet(), just ahead of something that has a fence of its own, such as a barrier.
  virtual void quiet_unfenced(const Call& call) { quiet(call); }
};

/// An engine for mapped PEs, to which a transfer is a copy.
class MappedEngine : public Engine {
 public:
  void put(const Call& call, Remote to, const void* from, size_t bytes, Mode mode) final {
    copy(call, to.mapped, from, bytes, mode);
  }
  void get(const Call& call, void* to, Remote from, size_t bytes, Mode mode) final {
    copy(call, to, from.mapped, bytes, mode);
  }
  void put_strided(const Call& call, Remote to, Strided strided) final {
    strided.to = to.mapped;
    copy_strided(call, strided);
  }
  void get_strided(const Call& call, Strided strided, Remote from) final {
    strided.from = from.mapped;
    copy_strided(call, strided);
  }

  virtual void copy_strided(const Call& call, const Strided& strided) = 0;
};

}  // namespace oneside
