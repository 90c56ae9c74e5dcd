// Opening the network for a GPU's heap.

#include "heap/agreement.hpp"
#include "platform/log.hpp"
#include "runtime/gpu/gpu_proxy_engine.hpp"
#include "runtime/gpu/shared_context_copy_queue.hpp"
#include "runtime/job.hpp"
#include "topology/hardware.hpp"

namespace oneside {

std::unique_ptr<Network> open_gpu_network(Job& job, GpuEngine& gpu) {
  const Device& device = gpu.device();
  const RdmaFacts facts =
      Hardware(job.settings().assume)
          .rdma_facts(rdma_facts_of(device.handle()), gpu.paths().island().size());
  std::unique_ptr<network::GpuCopyQueue> queues[2];
  all_or_none(job.bootstrap(), [&] {
    if (gpu.proxy_context()) {
      for (auto& queue : queues)
        queue = std::make_unique<ProxyCopyQueue>(gpu.proxy_context(), facts);
      return;
    }
    const auto copies = std::make_shared<SharedContextCopies>(gpu);
    for (auto& queue : queues)
      queue = std::make_unique<SharedContextCopyQueue>(copies, device, facts);
    if (job.settings().debug) {
      say(fmt::format("PE {}: the GPU allows no second CUDA context, so the proxy shares the first",
                      job.my_pe()));
    }
  });
  return std::make_unique<Network>(
      job, gpu.paths(),
      Network::Gpu{facts, std::move(queues[0]), std::move(queues[1]), gpu.fifo(),
                   static_cast<int64_t>(gpu.arena()->layout().stride)});
}

}  // namespace oneside
