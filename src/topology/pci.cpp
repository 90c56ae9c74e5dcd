#include "topology/pci.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "topology/text.hpp"

namespace oneside {
namespace {

constexpr int kBridgeKind = 0x0604;
constexpr size_t kSecondaryBusOffset = 0x19;
constexpr size_t kDeepestTree = 32;

/// "0000:19" of "0000:19:00.0".
std::string bus_of(const std::string& address) { return address.substr(0, address.rfind(':')); }

/// For a copy in which the links became directories: each bridge's header names the bus below it.
void place_by_bus_numbers(const FileTree& tree, std::vector<PciFunction>& functions) {
  std::map<std::string, std::string> bridge_above;
  for (const PciFunction& function : functions) {
    if (function.identity.kind != kBridgeKind || !function.place.bridges.empty()) continue;
    const std::string config = tree.bytes(function.directory + "/config", 4 * KiB).value_or("");
    if (config.size() <= kSecondaryBusOffset || config[kSecondaryBusOffset] == 0) continue;
    const std::string& address = function.place.address;
    const auto below = static_cast<unsigned char>(config[kSecondaryBusOffset]);
    bridge_above[fmt::format("{}:{:02x}", address.substr(0, address.find(':')), below)] = address;
  }
  for (PciFunction& function : functions) {
    std::vector<std::string>& bridges = function.place.bridges;
    if (bridge_above.empty() || !bridges.empty()) continue;
    std::string bus = bus_of(function.place.address);
    while (bridge_above.contains(bus) && bridges.size() < kDeepestTree) {
      bridges.push_back(bridge_above[bus]);
      bus = bus_of(bridges.back());
    }
    bridges.push_back("pci" + bus);
    std::ranges::reverse(bridges);
  }
}

int small_number(const FileTree& tree, const std::string& path, int base) {
  const int64_t value = tree.integer(path, base).value_or(-1);
  return value >= 0 && value <= 0xffffff ? static_cast<int>(value) : -1;
}

}  // namespace

PciIdentity read_identity(const FileTree& tree, const std::string& directory) {
  return {small_number(tree, directory + "/vendor", 16),
          small_number(tree, directory + "/device", 16),
          small_number(tree, directory + "/class", 16) >> 8};
}

Place place_in_path(const std::string& path) {
  Place place;
  for (const std::string& name : split(path, "/")) {
    if (name.starts_with("pci") && !pci_address(name.substr(3) + ":0.0").empty()) {
      place = {"", {name}};
    } else if (pci_address(name) == name) {
      if (!place.address.empty() && !place.bridges.empty()) place.bridges.push_back(place.address);
      place.address = name;
    }
  }
  return place;
}

std::vector<PciFunction> pci_functions(const FileTree& tree) {
  const std::string devices = "/sys/bus/pci/devices/";
  std::vector<PciFunction> functions;
  for (const std::string& name : tree.list(devices)) {
    if (pci_address(name).empty()) continue;
    PciFunction& function = functions.emplace_back();
    function.directory = devices + name;
    function.place = place_in_path(tree.resolve(function.directory));
    function.place.address = pci_address(name);
    function.place.numa_node = small_number(tree, function.directory + "/numa_node", 10);
    function.identity = read_identity(tree, function.directory);
  }
  place_by_bus_numbers(tree, functions);
  return functions;
}

}  // namespace oneside
