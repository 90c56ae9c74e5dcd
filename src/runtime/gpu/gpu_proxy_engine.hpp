#pragma once

#include "runtime/gpu/gpu_engine.hpp"
#include "runtime/proxy_engine.hpp"

namespace oneside {

/// Collective.
std::unique_ptr<Network> open_gpu_network(Job& job, GpuEngine& gpu);

/// What a GPU's heap adds to a ProxyEngine:
///
/// - A stream call launches a kernel that posts to the FIFO, so graphs can capture it.
/// - So does a collective that moves data, and that kernel then does the copying and the reducing.
/// - GPU memory that the proxy does not serve is copied by the caller, or carried by the kernel.
class GpuProxyEngine final : public ProxyEngine {
 public:
  GpuProxyEngine(const Teams& teams, GpuEngine& gpu, Network& network);

  void put(const Call& call, Remote to, const void* from, size_t bytes, Mode mode) override;
  void get(const Call& call, void* to, Remote from, size_t bytes, Mode mode) override;
  void put_strided(const Call& call, Remote to, Strided strided) override;
  void get_strided(const Call& call, Strided strided, Remote from) override;
  void put_signal(const Call& call, Remote to, const void* from, size_t bytes,
                  const RemoteSignal& signal, Mode mode) override;
  uint64_t atomic(const Call& call, const Atomic& atomic, Remote word) override;
  void update(const Call& call, const Atomic& atomic, Remote word) override;
  void quiet(const Call& call) override;
  void collective(const Call& call, int team, const Collective& collective) override;

 private:
  void post_transfer(const Call& call, RequestKind kind, Remote remote, const void* local,
                     size_t bytes, const RemoteSignal& signal = {});
  void post_strided(const Call& call, RequestKind kind, Remote remote, Strided strided);
  /// Null if none is free, unless it `waits`.
  std::shared_ptr<char> take_bounce_buffer(const Call& call, bool waits);

  /// For host calls, pinned. The proxy may hold a buffer for longer than the engine lives.
  struct BounceBuffers {
    std::shared_ptr<char> memory;
    BufferPool pool;
  };

  GpuEngine& gpu_;
  std::shared_ptr<BounceBuffers> bounce_;
};

}  // namespace oneside
