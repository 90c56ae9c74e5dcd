#pragma once

#include "runtime/gpu/gpu_engine.hpp"
#include "runtime/open_transport.hpp"

namespace oneside {

class Job;

/// Lets kernels drive the NIC of the transport in `setup`, if the job asks for that. Where they
/// cannot, it throws if the job insists, and otherwise leaves the transport as it is. Returns words
/// to add to the transport's. Collective; it throws on all PEs or on none.
std::string add_ibgda(Job& job, GpuEngine& gpu, const RdmaFacts& facts,
                      const OpenedTransport& opened, network::Proxy::Setup& setup);

}  // namespace oneside
