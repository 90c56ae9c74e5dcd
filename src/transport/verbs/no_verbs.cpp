// Takes the place of verbs_nic.cpp in a build that had no headers of libibverbs.

#include "platform/error.hpp"
#include "transport/verbs/verbs_nic.hpp"

namespace oneside::network {

void require_verbs() {
  fail(Errc::unsupported,
       "this Oneside was built without verbs; install libibverbs-dev and build it again");
}

std::vector<std::shared_ptr<Port>> open_ports(const TransportConfig& /*config*/) {
  require_verbs();
  return {};
}

std::unique_ptr<Nic> open_verbs_nic(std::shared_ptr<Port> /*port*/,
                                    const TransportConfig& /*config*/) {
  require_verbs();
  return nullptr;
}

}  // namespace oneside::network
