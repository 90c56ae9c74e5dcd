#pragma once

#include "runtime/engine.hpp"
#include "runtime/teams.hpp"

namespace oneside {

/// Runs the primitives on the calling thread. Host memory has no streams, so a stream call is done
/// on return too.
class CpuEngine final : public Engine {
 public:
  explicit CpuEngine(const Teams& teams) : teams_(teams) {}

  void copy(const Call& call, void* to, const void* from, size_t bytes, Mode mode) override;
  void copy(const Call& call, const Strided& strided) override;
  void put_with_signal(const Call& call, void* to, const void* from, size_t bytes,
                       const Signal& signal, Mode mode) override;
  uint64_t atomic(const Call& call, const Atomic& atomic, void* word) override;
  uint64_t query(const Call& call, Query query, const WaitSet& set, size_t* indices) override;
  void quiet(const Call& call) override;
  void collective(const Call& call, int team, const Collective& collective) override;
  void zero(void* address, size_t bytes) override;

 private:
  const Teams& teams_;
};

}  // namespace oneside
