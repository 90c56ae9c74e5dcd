#pragma once

#include "transport/libfabric/fabric_choice.hpp"
#include "transport/rdma/nic.hpp"

// Both throw Errc::unsupported, with the remedy, where there is no libfabric.

namespace oneside::network {

/// Such as "libfabric 1.17".
std::string libfabric_version(const Settings& settings);

/// On one of the choice's devices, or with an empty `device` on the first that will do.
std::unique_ptr<Nic> open_libfabric_nic(const FabricChoice& choice, const std::string& device,
                                        const TransportConfig& config);

}  // namespace oneside::network
