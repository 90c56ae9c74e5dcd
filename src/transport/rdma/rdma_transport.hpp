#pragma once

#include "transport/provider.hpp"
#include "transport/rdma/nic.hpp"

namespace oneside::network {

/// A Transport over a PE's NICs, the nearest first. Puts, gets and what
/// atomics they can make are the NICs' own, and the rest are active messages.
std::unique_ptr<Transport> open_rdma_transport(std::vector<std::unique_ptr<Nic>> rails,
                                               const TransportConfig& config);

}  // namespace oneside::network
