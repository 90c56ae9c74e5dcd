// Opening the network for a GPU's heap.

#include "heap/agreement.hpp"
#include "platform/log.hpp"
#include "runtime/gpu/gpu_ibgda.hpp"
#include "runtime/gpu/gpu_proxy_engine.hpp"
#include "runtime/gpu/shared_context_copy_queue.hpp"
#include "runtime/gpu/update_launcher.hpp"
#include "runtime/job.hpp"
#include "topology/hardware.hpp"

namespace oneside {

std::unique_ptr<Network> open_gpu_network(Job& job, GpuEngine& gpu) {
  const Device& device = gpu.device();
  const RdmaFacts facts =
      Hardware(job.settings().assume)
          .rdma_facts(rdma_facts_of(device.handle()), gpu.paths().island().size());
  Network::Gpu parts{facts,          nullptr,
                     nullptr,        gpu.fifo(),
                     gpu.gpu_ring(), static_cast<int64_t>(gpu.arena()->layout().stride)};
  all_or_none(job.bootstrap(), [&] {
    std::unique_ptr<network::GpuCopyQueue> copies;
    if (gpu.proxy_context()) {
      copies = std::make_unique<ProxyCopyQueue>(gpu.proxy_context(), facts);
    } else {
      copies = std::make_unique<SharedContextCopyQueue>(gpu, facts);
      if (job.settings().debug) {
        say(fmt::format(
            "PE {}: the GPU allows no second CUDA context, so the proxy shares the first",
            job.my_pe()));
      }
    }
    parts.memory = std::make_unique<network::SymmetricMemory>(
        std::move(copies), std::make_unique<UpdateLauncher>(gpu));
    parts.scratch = gpu.allocate_pinned(network::Collectives::kAllScratchBytes);
  });
  parts.add_ibgda = [&](const OpenedTransport& opened, network::Proxy::Setup& setup) {
    return add_ibgda(job, gpu, facts, opened, setup);
  };
  return std::make_unique<Network>(job, gpu.paths(), std::move(parts));
}

}  // namespace oneside
