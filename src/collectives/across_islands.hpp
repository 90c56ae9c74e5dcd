#pragma once

#include "collectives/local_steps.hpp"
#include "collectives/team_topology.hpp"
#include "platform/buffer_pool.hpp"
#include "proxy/proxy.hpp"

namespace oneside::network {

/// Collectives among PEs of several islands. They go first within each island, through memory, and
/// then across islands, where each byte travels to an island once and not to each of its members.
class Collectives {
 public:
  static constexpr size_t kScratchBytes = 4 * MiB;
  static constexpr size_t kScratchBuffers = 2;
  static constexpr size_t kAllScratchBytes = kScratchBuffers * kScratchBytes;

  /// `scratch` has room for those buffers, in host memory that the LocalSteps reach.
  Collectives(Proxy& proxy, std::shared_ptr<char> scratch)
      : proxy_(proxy),
        scratch_memory_(std::move(scratch)),
        scratch_(scratch_memory_.get(), kScratchBuffers, kScratchBytes) {}

  /// As run_collective(). Threads may run collectives of different tags at once.
  void run(const TeamTopology& topology, const Collective& call, LocalSteps& steps);

  Proxy& proxy() const { return proxy_; }
  /// Whoever holds a buffer may wait for proxies and for its own steps, but never for a member.
  BufferPool& scratch() { return scratch_; }

 private:
  Proxy& proxy_;
  std::shared_ptr<char> scratch_memory_;
  BufferPool scratch_;
};

}  // namespace oneside::network
