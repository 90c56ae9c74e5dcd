#pragma once

#include "bootstrap/bootstrap.hpp"
#include "proxy/proxy.hpp"
#include "topology/gpus.hpp"

namespace oneside {

/// Gives `setup`, which has its memory and a GPU's ring, the first transport that works on every
/// PE. Returns which it is, which devices it takes and why, in words. `gpu` is null for host
/// memory. Collective; it throws on all PEs or on none.
std::string open_transport(Bootstrap& bootstrap, const Settings& settings, const RdmaFacts* gpu,
                           network::Proxy::Setup& setup);

}  // namespace oneside
