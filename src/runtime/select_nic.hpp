#pragma once

#include "bootstrap/bootstrap.hpp"
#include "transport/nic_selection.hpp"

// One PE looks at the node for all, since that takes tens of milliseconds. These are collective.

namespace oneside {

/// This PE's NICs, by its node's plan. `gpu_address` is empty for host memory.
network::NicSelection select_nic(Bootstrap& bootstrap, const Settings& settings,
                                 const std::string& gpu_address);

/// What NicSelection::interfaces is to be for `provider`.
std::string select_interfaces(Bootstrap& bootstrap, const network::Provider& provider);

}  // namespace oneside
