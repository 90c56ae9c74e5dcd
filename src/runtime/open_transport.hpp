#pragma once

#include "bootstrap/bootstrap.hpp"
#include "proxy/proxy.hpp"
#include "topology/gpus.hpp"
#include "transport/provider.hpp"

namespace oneside {

struct OpenedTransport {
  std::string words;  ///< Which it is, which devices it takes and why.
  std::string_view provider;
  network::TransportConfig config;
  bool moves_gpu_memory;
};

/// Gives `setup`, which has its memory and a GPU's ring, the first transport that works on every
/// PE. `gpu` is null for host
/// memory. Collective; it throws on all PEs or on none.
OpenedTransport open_transport(Bootstrap& bootstrap, const Settings& settings, const RdmaFacts* gpu,
                               network::Proxy::Setup& setup);

}  // namespace oneside
