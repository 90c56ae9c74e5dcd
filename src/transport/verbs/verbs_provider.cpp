// Reliable connections of InfiniBand and RoCE, as a transport.

#include "transport/am/wire.hpp"
#include "transport/rdma/rdma_transport.hpp"
#include "transport/verbs/verbs_nic.hpp"

namespace oneside::network {
namespace {

std::unique_ptr<Transport> open_verbs(const TransportConfig& config) {
  std::vector<std::unique_ptr<Nic>> rails;
  for (std::shared_ptr<Port>& port : open_ports(config))
    rails.push_back(open_verbs_nic(std::move(port), config));
  return open_rdma_transport(std::move(rails), config);
}

}  // namespace

Provider verbs_provider() {
  return {.name = "verbs",
          .protocol = kWireVersion,
          .version =
              [](const Settings&) {
                require_verbs();
                return std::string("verbs");
              },
          .needs_interfaces = [] { return false; },
          .describe = describe_rails,
          .why_no_gpu_direct = "the NIC refuses it",
          .open = open_verbs};
}

}  // namespace oneside::network
