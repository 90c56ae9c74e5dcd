#include "bootstrap/root_address.hpp"

#include <algorithm>

namespace oneside {

RootAddress RootAddress::make(const Settings& settings) {
  RootAddress offer{JobCredentials::random(), Node::here().id, {}};
  const std::vector<IpAddress> all = local_addresses(settings.socket_interface);
  std::copy_n(all.begin(), std::min(all.size(), offer.addresses.size()), offer.addresses.begin());
  return offer;
}

BootstrapInfo RootAddress::bootstrap_info(int pe, int n_pes, bool may_span, std::string origin,
                                          const Settings& settings) const {
  BootstrapInfo bootstrap_info{pe, n_pes, token, settings.node_size, std::move(origin)};
  if (!may_span) return bootstrap_info;
  RendezvousConfig& rendezvous =
      bootstrap_info.rendezvous.emplace(std::vector<std::string>(), settings);
  for (const IpAddress& address : addresses) {
    if (address != IpAddress{}) rendezvous.root_hosts.push_back(spell(address));
  }
  rendezvous.root_id = node;
  return bootstrap_info;
}

}  // namespace oneside
