#pragma once

#include "transport/provider.hpp"
#include "transport/rdma/nic.hpp"

namespace oneside::network {

class Port;

/// Opens no device. Throws Errc::unsupported, with the remedy, if this node or build lacks it.
void require_verbs();

/// The PE's planned ports, the nearest first. Throws if it has none, or one does not open.
std::vector<std::shared_ptr<Port>> open_ports(const TransportConfig& config);

/// Reliable connections from `port`. Its memory regions are Port::Region.
std::unique_ptr<Nic> open_verbs_nic(std::shared_ptr<Port> port, const TransportConfig& config);

}  // namespace oneside::network
