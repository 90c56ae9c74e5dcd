#include "bootstrap/root_address.hpp"

#include <algorithm>

namespace oneside {

RootAddress RootAddress::make(const Settings& settings) {
  RootAddress root{JobCredentials::random(), Node::here().id, {}};
  const std::vector<IpAddress> all = local_addresses(settings.socket_interface);
  std::copy_n(all.begin(), std::min(all.size(), root.addresses.size()), root.addresses.begin());
  return root;
}

BootstrapInfo RootAddress::to_info(int pe, int n_pes, bool may_span, std::string origin,
                                   const Settings& settings) const {
  BootstrapInfo info{pe, n_pes, credentials, settings.node_size, std::move(origin)};
  if (!may_span) return info;
  RendezvousConfig& rendezvous = info.rendezvous.emplace(std::vector<std::string>(), settings);
  for (const IpAddress& address : addresses) {
    if (address != IpAddress{}) rendezvous.root_hosts.push_back(format_address(address));
  }
  rendezvous.root_id = node;
  return info;
}

}  // namespace oneside
