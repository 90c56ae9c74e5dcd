#include "transport/nic_selection.hpp"

#include <cstdlib>

#include "platform/error.hpp"
#include "platform/log.hpp"
#include "topology/nic_plan.hpp"
#include "transport/ucx/ucx_channel.hpp"

namespace oneside::network {
namespace {

constexpr const char* kNoRdma = "the GPU has no GPUDirect RDMA";
constexpr const char* kUnordered = "the GPU can neither order nor flush other devices' writes";

std::string who_is_mapped(const Settings& settings) {
  if (settings.network) return "no PE maps another, because ONESIDE_NETWORK is set";
  if (settings.island_size == 0) return "the PEs of this node map each other";
  return fmt::format("PEs map each other in groups of {}, because ONESIDE_ISLAND_SIZE is set",
                     settings.island_size);
}

}  // namespace

std::vector<NicSelection> select_nics(const Settings& settings, const Topology& topology,
                                      const std::vector<std::string>& gpus) {
  const NicChoice choice =
      NicChoice::parse(settings.hca_list, settings.hca_pe_mapping, settings.hca_prefix);
  std::vector<Place> places;
  places.reserve(gpus.size());
  for (const std::string& address : gpus)
    places.push_back(address.empty() ? Place{} : topology.gpu_at(address));
  const NicPlan plan = plan_nics(topology, places, choice);
  for (const std::string& warning : plan.warnings) say(warning);
  std::vector<NicSelection> routes(gpus.size(), {"", plan.why_none});
  for (size_t i = 0; i < plan.pes.size(); ++i) {
    routes[i] = {topology.nics[plan.pes[i].nic].name(), plan.pes[i].reason};
  }
  return routes;
}

bool needs_interfaces() {
  const char* const transports = std::getenv("UCX_TLS");
  return std::getenv("UCX_NET_DEVICES") == nullptr &&
         (transports == nullptr || allows_tcp(transports));
}

std::string nic_in_words(const NicSelection& route) {
  if (const char* const devices = std::getenv("UCX_NET_DEVICES")) {
    return fmt::format("UCX_NET_DEVICES chooses {}", devices);
  }
  if (!route.nic.empty()) {
    return fmt::format("its NIC is {}, {}{}{}", route.nic, route.why,
                       route.interfaces.empty() ? "" : ", and it has TCP on ", route.interfaces);
  }
  if (!needs_interfaces()) return fmt::format("UCX chooses the device, as {}", route.why);
  return fmt::format(
      "it uses TCP on {}, as {}",
      route.interfaces.empty() ? "the interface over which the PEs meet" : route.interfaces,
      route.why);
}

GpuPath choose_gpu_path(const Settings& settings, const std::string& nic, const RdmaFacts& gpu,
                        bool transport_takes_gpu_memory) {
  const auto staged = [](const char* why) {
    return GpuPath{false,
                   fmt::format("GPU memory is staged through pinned buffers because {}", why)};
  };
  if (settings.gpu_direct == Choice::off) return staged("ONESIDE_GPU_DIRECT is 0");
  if (!transport_takes_gpu_memory)
    return staged("this UCX has no CUDA modules, or UCX_TLS leaves them out");
  if (gpu.unordered) return staged(gpu.rdma ? kUnordered : kNoRdma);
  if (settings.gpu_direct == Choice::on)
    return {true, "GPU memory goes to UCX because ONESIDE_GPU_DIRECT is 1"};
  if (nic.empty()) return staged("there is no RDMA port in use");
  if (!gpu.rdma) return staged(kNoRdma);
  if (!gpu.dma_buf && !gpu.peermem) return staged("there is neither DMA-BUF nor nvidia-peermem");
  return {true, fmt::format("GPU memory is registered with the NIC, which has {} for that",
                            gpu.dma_buf ? "DMA-BUF" : "nvidia-peermem")};
}

std::string open_gdrcopy(const Settings& settings, const RdmaFacts& gpu,
                         std::unique_ptr<GdrCopy>& gdr) {
  try {
    if (gpu.unordered) fail(Errc::unsupported, "{}", kUnordered);
    gdr = std::make_unique<GdrCopy>(settings.gdrcopy_library);
    return "small accesses use GDRCopy";
  } catch (const Error& error) {
    return fmt::format("small accesses are copies too, with no GDRCopy: {}", error.what());
  }
}

std::vector<PathLine> describe_paths(const Settings& settings, const Topology& topology,
                                     const std::vector<RdmaFacts>& gpus) {
  std::vector<PathLine> lines{{"Mapped", who_is_mapped(settings)}};
  try {
    lines.push_back({"Others", "are reached through UCX " + ucx_version(settings.ucx_library)});
  } catch (const Error& error) {
    lines.push_back({"Others", fmt::format("cannot be reached: {}", error.what())});
    return lines;
  }
  if (gpus.empty() || settings.cpu) {
    lines.push_back({"PE 0", nic_in_words(select_nics(settings, topology, {""}).front())});
    return lines;
  }
  std::vector<std::string> addresses(gpus.size());
  for (size_t pe = 0; pe < gpus.size(); ++pe) addresses[pe] = gpus[pe].pci_address;
  const std::vector<NicSelection> routes = select_nics(settings, topology, addresses);
  for (size_t pe = 0; pe < gpus.size(); ++pe) {
    // Only an open transport knows whether it takes GPU memory.
    const GpuPath path = choose_gpu_path(settings, routes[pe].nic, gpus[pe], true);
    lines.push_back({fmt::format("PE {}", pe), nic_in_words(routes[pe])});
    lines.push_back({"", path.words + (path.direct ? ", if this UCX has CUDA modules" : "")});
  }
  std::unique_ptr<GdrCopy> gdr;
  lines.push_back({"GDRCopy", open_gdrcopy(settings, gpus.front(), gdr)});
  return lines;
}

}  // namespace oneside::network
