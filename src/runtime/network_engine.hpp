#pragma once

#include "runtime/engine.hpp"
#include "runtime/network.hpp"

namespace oneside {

/// The engine of a job of several islands. What has a far address goes to the proxy, and the rest
/// to the engine for mapped memory. Streams are the subclass's: here a call on one is a host call.
class NetworkEngine : public Engine {
 public:
  NetworkEngine(const Job& job, Engine& mapped, Network& network)
      : job_(job), mapped_(mapped), network_(network) {}

  void copy(const Call& call, void* to, const void* from, size_t bytes, Mode mode) override;
  void copy(const Call& call, const Strided& strided) override;
  void put_with_signal(const Call& call, void* to, const void* from, size_t bytes,
                       const Signal& signal, Mode mode) override;
  uint64_t atomic(const Call& call, const Atomic& atomic, void* word) override;
  void update(const Call& call, const Atomic& atomic, void* word) override;
  uint64_t query(const Call& call, Query query, const WaitSet& set, size_t* indices) override {
    return mapped_.query(call, query, set, indices);
  }
  void fence(const Call& call) override;
  void quiet(const Call& call) override;
  void collective(const Call& call, int team, const Collective& collective) override {
    mapped_.collective(call, team, collective);
  }
  void zero(void* address, size_t bytes) override { mapped_.zero(address, bytes); }

 protected:
  static Atomic update_of(const Signal& signal) {
    return {signal.add ? AtomicOp::add : AtomicOp::set, sizeof signal.value, signal.value};
  }

  const Job& job_;
  Engine& mapped_;
  Network& network_;

 private:
  /// `signal` may be null.
  void put(const Call& call, void* to, const void* from, size_t bytes, const Signal* signal,
           Mode mode);
};

}  // namespace oneside
