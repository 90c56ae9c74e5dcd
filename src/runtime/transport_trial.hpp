#pragma once

#include "bootstrap/bootstrap.hpp"
#include "transport/provider.hpp"

namespace oneside {

/// Has a connected transport prove itself: each PE makes checked puts, a get and an atomic on the
/// memory of a neighbour, on another node if there is one, and sends it a message. `gpu_scratch` is
/// null for host memory, or else 1 MiB that is allocated as the heap is. Collective; it throws on
/// all PEs or on none, and has then closed the transport.
/// Tells whether the NIC took the memory.
bool prove_transport(Bootstrap& bootstrap, network::Transport& transport, const char* name,
                     const network::TransportConfig& config, char* gpu_scratch);

}  // namespace oneside
