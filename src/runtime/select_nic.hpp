#pragma once

#include "bootstrap/bootstrap.hpp"
#include "transport/nic_selection.hpp"

namespace oneside {

/// This PE's devices, by its node's plan. Collective. `gpu_address` is empty for host memory.
network::NicSelection select_nic(Bootstrap& bootstrap, const Settings& settings,
                                 const network::Provider& provider, const std::string& gpu_address);

}  // namespace oneside
