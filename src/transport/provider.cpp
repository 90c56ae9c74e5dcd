#include "transport/provider.hpp"

namespace oneside::network {

#define ONESIDE_PROVIDER(name) Provider name##_provider();
#include "providers.inc"
#undef ONESIDE_PROVIDER

std::vector<Provider> all_providers() {
  return {
#define ONESIDE_PROVIDER(name) name##_provider(),
#include "providers.inc"
#undef ONESIDE_PROVIDER
  };
}

std::vector<std::string> NicSelection::rails() const {
  std::vector<std::string> all = more_nics;
  if (!nic.empty()) all.insert(all.begin(), nic);
  return all;
}

std::string describe_rails(const NicSelection& devices) {
  if (devices.nic.empty()) return "it has no NIC, as " + devices.why;
  std::string names = devices.nic;
  for (const std::string& name : devices.more_nics) names += " and " + name;
  return fmt::format("its {} {}, {}", devices.more_nics.empty() ? "NIC is" : "NICs are", names,
                     devices.why);
}

}  // namespace oneside::network
