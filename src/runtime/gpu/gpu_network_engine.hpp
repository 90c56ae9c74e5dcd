#pragma once

#include "runtime/gpu/gpu_engine.hpp"
#include "runtime/network_engine.hpp"

namespace oneside {

/// Collective.
std::unique_ptr<Network> open_gpu_network(Job& job, GpuEngine& gpu);

/// What a GPU's heap adds to a NetworkEngine:
///
/// - A stream call launches a kernel that posts to the FIFO, so graphs can capture it.
/// - Every read-modify-write goes to the word's proxy, even this PE's own.
/// - GPU memory that the proxy does not serve is copied by the caller, or carried by the kernel.
class GpuNetworkEngine final : public NetworkEngine {
 public:
  GpuNetworkEngine(const Job& job, GpuEngine& gpu, Network& network)
      : NetworkEngine(job, gpu, network), gpu_(gpu) {}

  void copy(const Call& call, void* to, const void* from, size_t bytes, Mode mode) override;
  void copy(const Call& call, const Strided& strided) override;
  void put_with_signal(const Call& call, void* to, const void* from, size_t bytes,
                       const Signal& signal, Mode mode) override;
  uint64_t atomic(const Call& call, const Atomic& atomic, void* word) override;
  void update(const Call& call, const Atomic& atomic, void* word) override;
  void quiet(const Call& call) override;
  void collective(const Call& call, int team, const Collective& collective) override;

 private:
  /// Whose word it is, whether mapped or far.
  network::RemoteAddress owner_of(const void* word) const;
  uint64_t own_address(network::RemoteAddress far) const {
    return address_of(network_.proxy().own(far));
  }
  bool kernel_inlines(int pe, const void* local, size_t bytes) const;
  /// With no `signal.word`, a plain put or get.
  void post_transfer(const Call& call, void* to, const void* from, size_t bytes,
                     const Signal& signal);
  void copy_through_host(const Call& call, void* to, const void* from, size_t bytes);

  GpuEngine& gpu_;
};

}  // namespace oneside
