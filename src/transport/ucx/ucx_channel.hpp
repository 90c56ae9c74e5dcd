#pragma once

#include <functional>

#include "transport/am/message_channel.hpp"
#include "transport/ucx/ucx_tls.hpp"

namespace oneside::network {

struct UcxOptions {
  std::string library;  ///< Empty for the system's.
  // UCX opens these devices alone. If both are empty, or UCX_NET_DEVICES is set, it chooses.
  std::string nic;         ///< As "mlx5_0:1".
  std::string interfaces;  ///< For TCP, as "eth0,eth1".
  int my_pe = 0;
  int n_pes = 1;
  bool wake_up = true;  ///< Whether to rely on UCX's descriptor, where it has one.
  GpuAccess gpu_access = GpuAccess::none;
  /// If set, hears of each connection, with the transports and devices that UCX chose for it.
  std::function<void(int pe, const std::string& lanes)> on_connection = nullptr;

  /// Whether opening fails without the NIC, so that all PEs can change to TCP together.
  bool insists_on_nic() const { return !nic.empty() && !interfaces.empty(); }
};

/// Throws Errc::unsupported, with the reason and the remedy, where there is no UCX to be had. UCX
/// starts a thread, which inherits the caller's signal mask.
std::unique_ptr<MessageChannel> open_ucx_channel(const UcxOptions& options);

/// Such as "1.13.1". Throws as open_ucx_channel() does.
std::string ucx_version(const std::string& library);

}  // namespace oneside::network
