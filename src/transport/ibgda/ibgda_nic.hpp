#pragma once

#include "transport/ibgda/host_atomics.hpp"
#include "transport/ibgda/kernel_queues.hpp"

namespace oneside::network {

/// All that IBGDA has of one PE's NIC. It uses one port only, since no two NICs' atomics are atomic
/// with each other.
struct IbgdaNic {
  /// Throws, with the PE and the device.
  IbgdaNic(const TransportConfig& config, const KernelAccess& gpu);

  Blob address();
  /// Every PE's.
  void connect(const Blobs& addresses);

  /// Has the NIC make each kind of atomic on this PE's GPU, and a kernel post one, and completes
  /// `state`. No oracle vouches for the masked atomics, nor for the byte order of any result.
  void prove(const TransportConfig& config, const KernelAccess& gpu);

  /// As Nic::register_memory().
  std::unique_ptr<Port::Region> register_memory(Extent extent, Nic::Access access) const {
    return port.register_memory(extent, copies.is_on_gpu(extent.begin), access);
  }

  Port port;
  Mlx5Domain domain{port};
  GpuCopyQueue& copies;
  KernelTables tables;
  KernelQueues kernels;
  HostAtomics atomics;
  std::shared_ptr<uint64_t> doorbell;  ///< As the GPU has it; null if the proxy rings.
  NicState state = tables.state();
};

/// See open_ibgda().
std::unique_ptr<Transport> with_ibgda(std::unique_ptr<Transport> verbs,
                                      std::unique_ptr<IbgdaNic> nic, const TransportConfig& config);

}  // namespace oneside::network
