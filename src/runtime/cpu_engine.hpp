#pragma once

#include "runtime/engine.hpp"
#include "runtime/teams.hpp"

namespace oneside {

/// The engine of host memory: the calling thread runs the primitives, and a call on a stream is a
/// host call.
class CpuEngine final : public MappedEngine {
 public:
  explicit CpuEngine(const Teams& teams) : teams_(teams) {}

  void copy(const Call&, void* to, const void* from, size_t bytes, Mode) override {
    transfer<FromLocal>(Thread{}, to, from, bytes);
  }
  void copy_strided(const Call&, const Strided& strided) override {
    transfer<FromLocal>(Thread{}, strided);
  }
  void put_signal(const Call&, Remote to, const void* from, size_t bytes,
                  const RemoteSignal& signal, Mode) override {
    put_with_signal(Thread{}, to.mapped, from, bytes, signal.mapped());
  }
  uint64_t atomic(const Call&, const Atomic& atomic, Remote word) override {
    return apply(atomic, word.mapped);
  }
  uint64_t query(const Call&, Query query, const WaitSet& set, size_t* indices) override {
    return wait_or_test(query, set, indices);
  }
  void quiet(const Call&) override { complete_stores(); }
  void collective(const Call&, int team, const Collective& collective) override {
    teams_.run(team, collective);
  }
  void zero(void* address, size_t bytes) override { memset(address, 0, bytes); }

 private:
  const Teams& teams_;
};

}  // namespace oneside
