#pragma once

#include <array>
#include <optional>

#include "platform/settings.hpp"
#include "topology/gpus.hpp"

namespace oneside {

/// What one PE's processor can do with the memory of another on its node.
struct PeerFacts {
  bool access;
  bool atomics;
};

/// The facts that decide a job's paths. They come from the driver, less what ONESIDE_ASSUME takes
/// away, so that on one GPU the real code takes the paths of lesser hardware.
class Hardware {
 public:
  /// A GPU's, which means the same in every process.
  using Uuid = std::array<char, 16>;

  /// A PE, and where its heap is.
  struct Peer {
    int pe;
    std::optional<Uuid> gpu;  ///< Nothing for host memory.
  };

  explicit Hardware(Assumptions assumed) : assumed_(std::move(assumed)) {}

  /// Of a CUdevice.
  static Uuid uuid_of(int device);

  /// `from` has its heap on the host, or on a GPU that this process sees.
  PeerFacts between(const Peer& from, const Peer& to) const;
  /// Whether even PEs that share a GPU, or have their heaps on the host, may lack peer access.
  bool limits_access() const { return assumed_.no_peer_access || !assumed_.apart.empty(); }
  /// Whether to try making a second CUDA context on a GPU.
  bool may_allow_second_context() const { return !assumed_.exclusive_process; }

 private:
  Assumptions assumed_;
};

}  // namespace oneside
