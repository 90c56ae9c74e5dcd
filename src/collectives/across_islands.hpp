#pragma once

#include "collectives/team_topology.hpp"
#include "oneside/primitives/cpu/reduce.hpp"
#include "proxy/proxy.hpp"
#include "transport/local_memory_ops.hpp"

namespace oneside::network {

/// Collectives among PEs of several islands. They go first within each island, through memory, and
/// then across islands, where each byte travels to an island once and not to each of its members.
///
/// A CPU thread runs them, whoever made the call, so they need no room on a GPU.
class Collectives {
 public:
  /// The `copies` are for these alone, and null in a job with no GPU.
  Collectives(Proxy& proxy, std::unique_ptr<GpuCopyQueue> copies)
      : proxy_(proxy), copies_(std::move(copies)), memory_ops_(copies_.get()) {}

  /// As run_collective(). Threads may run collectives of different tags at once.
  void run(const TeamTopology& topology, const Collective& call, Reducer reducer);

  Proxy& proxy() const { return proxy_; }

  /// Calls `copy(memory_ops)`, and returns when its copies are done.
  template <class Copy>
  void copy_locally(Copy copy) {
    std::unique_lock lock(mutex_, std::defer_lock);
    if (copies_) lock.lock();
    LocalMemoryOps on_host(nullptr);
    LocalMemoryOps& memory_ops = copies_ ? memory_ops_ : on_host;
    copy(memory_ops);
    memory_ops.finish();
  }

 private:
  Proxy& proxy_;
  std::unique_ptr<GpuCopyQueue> copies_;
  std::mutex mutex_;
  LocalMemoryOps memory_ops_;
};

}  // namespace oneside::network
