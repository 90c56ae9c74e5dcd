#pragma once

#include <string>

#include "bootstrap/bootstrap.hpp"
#include "transport/nic_selection.hpp"

// Which way a PE's bytes take to other islands, and why, in words for ONESIDE_DEBUG.

namespace oneside {

/// Collective. `gpu_address` is empty for host memory.
network::NicSelection select_nic(Bootstrap& bootstrap, const Settings& settings,
                                 const std::string& gpu_address);

/// Which PEs are mapped, why the others are not, and the NIC.
std::string route_in_words(Bootstrap& bootstrap, const Settings& settings,
                           const network::NicSelection& route);

}  // namespace oneside
