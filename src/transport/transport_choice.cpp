#include "transport/transport_choice.hpp"

#include <algorithm>
#include <bit>
#include <cstdlib>

#include "platform/error.hpp"

namespace oneside::network {
namespace {

/// No provider of its own: it is verbs, with queue pairs for kernels.
constexpr std::string_view kIbgda = "ibgda";
constexpr std::array kUcxVariables{"UCX_NET_DEVICES", "UCX_TLS"};

struct FabricDefault {
  Fabric fabric;
  const char* words;
  const char* provider;
};
constexpr FabricDefault kFabricDefaults[] = {{Fabric::infiniband, "InfiniBand", "verbs"},
                                             {Fabric::roce, "RoCE", "verbs"},
                                             {Fabric::efa, "EFA", "libfabric"},
                                             {Fabric::slingshot, "Slingshot", "libfabric"}};

template <class Member>
uint32_t bit_for(Member member) {
  return uint32_t{1} << static_cast<int>(member);
}

/// What ONESIDE_TRANSPORT may insist on.
std::vector<std::string_view> transport_names() {
  std::vector<std::string_view> names;
  for (const Provider& provider : all_providers()) names.emplace_back(provider.name);
  names.push_back(kIbgda);
  return names;
}

/// In this order, each once.
std::vector<Provider> providers_named(std::initializer_list<std::string_view> names) {
  std::vector<Provider> found;
  for (const std::string_view name : names) {
    if (!found.empty() && found.back().name == name) continue;
    for (const Provider& provider : all_providers()) {
      if (provider.name == name) found.push_back(provider);
    }
  }
  return found;
}

TransportChoice insist(uint32_t insisted) {
  const std::vector<std::string_view> names = transport_names();
  const std::string_view name = names[std::countr_zero(insisted)];
  if (!std::has_single_bit(insisted)) {
    fail(Errc::invalid_argument,
         "ONESIDE_TRANSPORT is {} on some PEs and {} on others; set one for all", name,
         names[std::bit_width(insisted) - 1]);
  }
  return {providers_named({name == kIbgda ? "verbs" : name}),
          fmt::format("ONESIDE_TRANSPORT is {}", name)};
}

TransportChoice by_fabric(uint32_t fabrics, Preference preference) {
  const auto* const usual = std::ranges::find_if(
      kFabricDefaults, [&](const FabricDefault& row) { return bit_for(row.fabric) == fabrics; });
  if (usual == std::end(kFabricDefaults)) {
    return {providers_named({"ucx"}),
            fabrics == bit_for(Fabric::none)    ? "there is no RDMA port to use"
            : fabrics == bit_for(Fabric::other) ? "the NICs are of no known kind"
                                                : "the PEs do not all have NICs of one kind"};
  }
  const char* const preferred = preference == Preference::ucx         ? "ucx"
                                : preference == Preference::libfabric ? "libfabric"
                                                                      : nullptr;
  if (preferred != nullptr) {
    return {providers_named({preferred, usual->provider, "ucx"}),
            "ONESIDE_PREFER or NVSHMEM_REMOTE_TRANSPORT prefers it"};
  }
  // Verbs is the default wherever it works, so a preference for it changes nothing.
  return {providers_named({usual->provider, "ucx"}), fmt::format("the NICs are {}", usual->words)};
}

}  // namespace

TransportWishes TransportWishes::of(const Settings& settings, Fabric fabric) {
  TransportWishes wishes{0, bit_for(settings.prefer), bit_for(fabric), 0};
  if (settings.ibgda) wishes.preferred |= bit_for(Preference::verbs);
  for (size_t i = 0; i < kUcxVariables.size(); ++i) {
    if (const char* const value = std::getenv(kUcxVariables[i]); value != nullptr && *value != '\0')
      wishes.ucx_variables |= bit_for(i);
  }
  const std::string wanted = normalised(settings.transport);
  if (wanted == "auto") return wishes;
  const std::vector<std::string_view> names = transport_names();
  const auto found = std::ranges::find(names, wanted);
  if (found == names.end()) {
    std::string choices = "auto";
    for (const std::string_view name : names)
      choices.append(name == names.back() ? " or " : ", ").append(name);
    fail(Errc::invalid_argument, "ONESIDE_TRANSPORT: '{}' is not a valid transport; choose {}",
         settings.transport, choices);
  }
  wishes.insisted = bit_for(found - names.begin());
  return wishes;
}

TransportWishes TransportWishes::operator|(const TransportWishes& other) const {
  return {insisted | other.insisted, preferred | other.preferred, fabrics | other.fabrics,
          ucx_variables | other.ucx_variables};
}

TransportChoice choose_transports(const TransportWishes& wishes, bool on_one_node) {
  constexpr const char* kNone = "ONESIDE_PREFER or NVSHMEM_REMOTE_TRANSPORT is none";
  constexpr const char* kOneNode = "the job is on one node";
  const auto preference = static_cast<Preference>(std::bit_width(wishes.preferred) - 1);
  TransportChoice choice{providers_named({"ucx"}), ""};
  if (wishes.insisted != 0) {
    choice = insist(wishes.insisted);
    if (choice.providers.front().one_sided) return choice;
  } else if (wishes.ucx_variables != 0) {
    choice.why = fmt::format("{} is set", kUcxVariables[std::countr_zero(wishes.ucx_variables)]);
  } else if (on_one_node || preference == Preference::none) {
    choice.why = on_one_node ? kOneNode : kNone;
  } else {
    return by_fabric(wishes.fabrics, preference);
  }
  if (on_one_node && choice.providers.front().needs_interfaces()) {
    choice.why_no_nic = kOneNode;
  } else if (preference == Preference::none) {
    choice.why_no_nic = kNone;
  }
  return choice;
}

Choice wants_ibgda(const Settings& settings) {
  const std::string insisted = normalised(settings.transport);
  if (insisted == kIbgda) return Choice::on;
  return insisted == "auto" && settings.ibgda ? Choice::automatic : Choice::off;
}

}  // namespace oneside::network
