#include "transport/libfabric/fabric_choice.hpp"

#include <algorithm>
#include <cstdlib>

#include "topology/text.hpp"

namespace oneside::network {

FabricChoice FabricChoice::of(const NicSelection& selection) {
  const auto value_of = [](const char* variable) {
    const char* const value = std::getenv(variable);
    return std::string(value != nullptr ? trimmed(value) : "");
  };
  FabricChoice choice{value_of("NVSHMEM_LIBFABRIC_PROVIDER")};
  if (const std::string filter = value_of("FI_PROVIDER");
      choice.provider.empty() && !filter.starts_with('^')) {
    choice = {filter, !filter.empty()};
  }
  if (choice.provider.empty() && selection.fabric == Fabric::efa) choice.provider = "efa";
  if (choice.provider.empty() && selection.fabric == Fabric::slingshot) choice.provider = "cxi";

  constexpr std::array<std::string_view, 4> kOfSockets{"tcp", "net", "udp", "sockets"};
  const std::string core = choice.provider.substr(0, choice.provider.find_first_of(";,"));
  choice.is_software = std::ranges::count(kOfSockets, normalised(core)) != 0;
  if (choice.is_software) {
    choice.devices = split(selection.interfaces, ",");
    if (!choice.devices.empty()) choice.devices.resize(1);
    return choice;
  }
  for (const std::string& port : selection.rails())
    choice.devices.push_back(port.substr(0, port.find(':')));
  return choice;
}

bool is_domain_of(std::string_view domain, std::string_view device) {
  return domain == device || (domain.starts_with(device) && domain.substr(device.size()) == "-rdm");
}

}  // namespace oneside::network
