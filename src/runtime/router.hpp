#pragma once

#include "runtime/engine.hpp"
#include "runtime/teams.hpp"

namespace oneside {

/// The engine of a job of several islands. It gives each host or stream call to the engine that its
/// peer's Path names. route_to() does the same in kernels.
class Router final : public Engine {
 public:
  Router(const PathTable& paths, const Teams& teams, Engine& mapped,
         std::unique_ptr<RmaEngine> proxied)
      : paths_(paths), teams_(teams), mapped_(mapped), proxied_(std::move(proxied)) {}

  void put(const Call& call, Remote to, const void* from, size_t bytes, Mode mode) override {
    engine_for(to.pe).put(call, to, from, bytes, mode);
  }
  void get(const Call& call, void* to, Remote from, size_t bytes, Mode mode) override {
    engine_for(from.pe).get(call, to, from, bytes, mode);
  }
  void put_strided(const Call& call, Remote to, Strided strided) override {
    engine_for(to.pe).put_strided(call, to, strided);
  }
  void get_strided(const Call& call, Strided strided, Remote from) override {
    engine_for(from.pe).get_strided(call, strided, from);
  }
  void put_signal(const Call& call, Remote to, const void* from, size_t bytes,
                  const RemoteSignal& signal, Mode mode) override {
    if (!is_diverted(signal.update(), to.pe))
      return engine_for(to.pe).put_signal(call, to, from, bytes, signal, mode);
    if (bytes != 0) mapped_.put(call, to, from, bytes, Mode::blocking);
    proxied_->atomic(call, signal.update(), signal.word);
  }
  uint64_t atomic(const Call& call, const Atomic& atomic, Remote word) override {
    return (is_diverted(atomic, word.pe) ? *proxied_ : engine_for(word.pe))
        .atomic(call, atomic, word);
  }
  void update(const Call& call, const Atomic& atomic, Remote word) override {
    if (is_diverted(atomic, word.pe)) return void(proxied_->atomic(call, atomic, word));
    engine_for(word.pe).update(call, atomic, word);
  }
  void fence(const Call& call) override {
    mapped_.fence(call);
    proxied_->fence(call);
  }
  void quiet(const Call& call) override {
    // On a stream, posting to the proxy fences.
    call.on_stream ? mapped_.quiet_unfenced(call) : mapped_.quiet(call);
    proxied_->quiet(call);
  }
  void collective(const Call& call, int team, const Collective& collective) override {
    (teams_.spans_heap_islands(team) ? *proxied_ : mapped_).collective(call, team, collective);
  }

  void copy(const Call& call, void* to, const void* from, size_t bytes, Mode mode) override {
    mapped_.copy(call, to, from, bytes, mode);
  }
  void zero(void* address, size_t bytes) override { mapped_.zero(address, bytes); }
  uint64_t query(const Call& call, Query query, const WaitSet& set, size_t* indices) override {
    return mapped_.query(call, query, set, indices);
  }

 private:
  RmaEngine& engine_for(int pe) const { return paths_[pe].mapped ? mapped_ : *proxied_; }
  /// Whether it is for a mapped PE's NIC to make. It is then awaited, or a copy could pass it.
  bool is_diverted(const Atomic& atomic, int pe) const {
    return paths_[pe].mapped && paths_[pe].atomics == AtomicAgent::nic &&
           !is_load_or_store(atomic.op);
  }

  const PathTable& paths_;
  const Teams& teams_;
  Engine& mapped_;
  std::unique_ptr<RmaEngine> proxied_;
};

}  // namespace oneside
