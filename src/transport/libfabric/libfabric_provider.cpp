// libfabric's reliable datagram endpoints, as a transport.

#include "platform/error.hpp"
#include "transport/am/wire.hpp"
#include "transport/libfabric/libfabric_nic.hpp"
#include "transport/rdma/rdma_transport.hpp"

namespace oneside::network {
namespace {

std::string describe_fabric(const NicSelection& devices) {
  const FabricChoice choice = FabricChoice::of(devices);
  if (choice.provider.empty()) return describe_rails(devices);
  if (!choice.is_software && !choice.devices.empty())
    return fmt::format("its provider is {}, and {}", choice.provider, describe_rails(devices));
  return fmt::format("its provider is {}, on {}", choice.provider,
                     !choice.devices.empty() ? choice.devices[0]
                     : choice.is_software    ? "the bootstrap's interface"
                                             : "the first device that it finds");
}

std::unique_ptr<Transport> open_libfabric(const TransportConfig& config) {
  const FabricChoice choice = FabricChoice::of(config.devices);
  if (choice.provider.empty()) {
    fail(Errc::unsupported,
         "libfabric finds no EFA or Slingshot NIC for PE {}; to use another of its providers, "
         "name that in FI_PROVIDER",
         config.my_pe);
  }
  std::vector<std::unique_ptr<Nic>> rails;
  rails.reserve(choice.devices.size());
  for (const std::string& device : choice.devices)
    rails.push_back(open_libfabric_nic(choice, device, config));
  if (rails.empty()) rails.push_back(open_libfabric_nic(choice, "", config));
  return open_rdma_transport(std::move(rails), config);
}

}  // namespace

Provider libfabric_provider() {
  return {
      .name = "libfabric",
      .protocol = kWireVersion,
      .version = libfabric_version,
      .needs_interfaces = [] { return FabricChoice::of({}).is_software; },
      .describe = describe_fabric,
      .why_no_gpu_direct = "libfabric's provider refuses it, or would need CUDA calls to move it",
      .open = open_libfabric};
}

}  // namespace oneside::network
