#include "doctor/node.hpp"

#include <algorithm>

#include "platform/error.hpp"
#include "topology/text.hpp"

namespace oneside::doctor {
namespace {

NicChoice choice_of(const Node& node) {
  const auto variable = [&](const std::string& name) {
    const std::string& own = node.variable("ONESIDE_" + name);
    return own.empty() ? node.variable("NVSHMEM_" + name) : own;
  };
  return NicChoice::parse(variable("HCA_LIST"), variable("HCA_PE_MAPPING"), variable("HCA_PREFIX"));
}

std::vector<Nic> adapters_as_nics(const Node& node) {
  std::vector<Nic> nics;
  for (const Place& place : node.network.adapters) {
    Nic& nic = nics.emplace_back();
    nic.device = place.address;
    nic.place = place;
    // With no port to ask, a NIC's PCIe link ranks it against its neighbours.
    const PciLink& link = node.function_at(place).best_link;
    if (link.speed && link.width) nic.gigabits = *link.speed * *link.width;
  }
  return nics;
}

/// The ports that PEs would get; with no GPU to go by, every port that some PE could get.
std::vector<Nic> ports_in_use(const Topology& topology, const NicChoice& choice) {
  const std::vector<Place> anywhere(topology.nics.size());
  std::vector<Nic> ports;
  for (const NicAssignment& pe :
       plan_nics(topology, topology.gpus.empty() ? anywhere : topology.gpus, choice).pes) {
    ports.push_back(topology.nics[pe.nic]);
  }
  return ports;
}

std::vector<Nic> find_fabric(const Node& node, const NicChoice& wanted) {
  const std::vector<Nic>& nics = node.topology.nics;
  const NicChoice choice =
      std::ranges::any_of(nics, [&](const Nic& nic) { return wanted.allows(nic); }) ? wanted
                                                                                    : NicChoice();
  Topology reachable = node.topology;
  const bool any_given = std::ranges::count(nics, Access::granted, &Nic::access) > 0;
  for (Nic& nic : reachable.nics) nic.access = any_given ? nic.access : Access::unknown;
  const std::vector<Nic> used = ports_in_use(reachable, choice);

  std::vector<Nic> fabric;
  for (const Nic& nic : nics) {
    const auto alike = [&](const Nic& other) {
      return (nic.link_layer.empty() || nic.link_layer == other.link_layer) &&
             node.function_at(nic.place).identity.device ==
                 node.function_at(other.place).identity.device;
    };
    const bool withheld =
        any_given && nic.access != Access::granted && nic.access != Access::unknown;
    if (choice.allows(nic) && !withheld && (used.empty() || std::ranges::any_of(used, alike))) {
      fabric.push_back(nic);
    }
  }
  return fabric;
}

std::vector<Path> find_paths(const Node& node) {
  const std::vector<Place>& gpus = node.topology.gpus;
  std::vector<Nic> nics = node.fabric;
  std::erase_if(nics, [](const Nic& nic) { return nic.place.address.empty(); });
  if (nics.empty() && !gpus.empty()) nics = ports_in_use({gpus, adapters_as_nics(node)}, {});

  std::vector<Path> paths;
  for (size_t i = 0; i < gpus.size(); ++i) {
    Distance least = Distance::unknown;
    for (const Nic& nic : nics) least = std::min(least, distance(gpus[i], nic.place));
    for (const Nic& nic : nics) {
      const bool planned =
          !node.plan.pes.empty() && node.layout.nics[node.plan.pes[i].nic].name() == nic.name();
      if (planned || distance(gpus[i], nic.place) == least) {
        paths.push_back({gpus[i], nic.place, true});
      }
    }
    for (size_t j = 0; j < i; ++j) paths.push_back({gpus[j], gpus[i], false});
  }
  return paths;
}

}  // namespace

Node::Node(Facts facts) : Facts(std::move(facts)), layout(topology) {
  NicChoice choice;
  try {
    choice = choice_of(*this);
  } catch (const Error& error) {
    choice_error = error.what();
  }
  if (layout.nics.empty()) layout.nics = adapters_as_nics(*this);
  plan = plan_nics(layout, layout.gpus, topology.nics.empty() ? NicChoice() : choice);
  fabric = find_fabric(*this, choice);
  paths = find_paths(*this);
}

std::optional<bool> Node::loaded(const std::string& module) const {
  return kernel.modules ? std::optional(kernel.modules->contains(module)) : std::nullopt;
}

bool Node::is_efa(const Nic& nic) const {
  const PciIdentity& identity = function_at(nic.place).identity;
  // Of the drivers in use, only EFA's leaves the link layer unspecified.
  return identity.is_efa() || (identity.vendor < 0 && nic.link_layer == "Unknown");
}

bool Node::is_planned(const Nic& nic) const {
  return std::ranges::any_of(
      plan.pes, [&](const NicAssignment& pe) { return layout.nics[pe.nic].name() == nic.name(); });
}

std::optional<bool> Node::registry_has(std::string_view key) const {
  if (!driver.parameters.contains("RegistryDwords")) return std::nullopt;
  bool set = false;
  for (const std::string& pair : split(normalised(driver.parameters.at("RegistryDwords")), ";")) {
    const Strings parts = split(pair, "=");
    if (parts.size() == 2 && parts[0] == normalised(key)) {
      set = to_integer(parts[1], 16).value_or(0) != 0;
    }
  }
  return set;
}

std::string Node::gpu_name(const std::string& address) const {
  const auto found = std::ranges::find(topology.gpus, address, &Place::address);
  return found == topology.gpus.end() ? address
                                      : "GPU" + std::to_string(found - topology.gpus.begin());
}

}  // namespace oneside::doctor
