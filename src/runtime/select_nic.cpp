#include "runtime/select_nic.hpp"

#include <sstream>

#include "bootstrap/pe_list.hpp"
#include "heap/agreement.hpp"
#include "platform/error.hpp"

namespace oneside {
namespace {

using network::NicSelection;

/// Every PE's `mine`, in the order of the PEs.
std::vector<std::string> gather_text(Bootstrap& bootstrap, const std::string& mine) {
  std::vector<std::string> all;
  for (const std::vector<std::byte>& blob :
       bootstrap.allgather_blobs(std::as_bytes(std::span(mine)))) {
    all.emplace_back(reinterpret_cast<const char*>(blob.data()), blob.size());
  }
  return all;
}

std::string interfaces_of(const Bootstrap& bootstrap) {
  std::string names;
  for (const std::string& name :
       bootstrap.layout().interfaces_on(bootstrap.node_of(bootstrap.pe()))) {
    names += (names.empty() ? "" : ",") + name;
  }
  if (names.empty()) {
    fail(Errc::system,
         "cannot tell which network interface leads to the other PEs; name it in UCX_NET_DEVICES");
  }
  return names;
}

}  // namespace

NicSelection select_nic(Bootstrap& bootstrap, const Settings& settings,
                        const std::string& gpu_address) {
  const LocalGroup& node = bootstrap.node();
  const std::vector<std::string> addresses = gather_text(bootstrap, gpu_address);
  std::string table;  // A line of interfaces, and two for each PE of the node.
  all_or_none(bootstrap, [&] {
    // One PE looks at the node for all, since that takes tens of milliseconds.
    if (node.rank() != 0) return;
    if (network::needs_interfaces()) table = interfaces_of(bootstrap);
    table += "\n";
    std::vector<std::string> gpus;
    for (const int pe : node.pes()) gpus.push_back(addresses[pe]);
    for (const NicSelection& route : network::select_nics(settings, discover_topology(), gpus))
      table += fmt::format("{}\n{}\n", route.nic, route.why);
  });
  std::istringstream lines(gather_text(bootstrap, table)[node.pes().front()]);
  NicSelection mine;
  std::getline(lines, mine.interfaces);
  for (int rank = 0; rank <= node.rank(); ++rank)
    std::getline(std::getline(lines, mine.nic), mine.why);
  if (bootstrap.n_nodes() == 1 && network::needs_interfaces()) {
    return {"", "the job is on one node", mine.interfaces};
  }
  return mine;
}

std::string route_in_words(Bootstrap& bootstrap, const Settings& settings,
                           const NicSelection& route) {
  const std::span<const int> mapped = bootstrap.island().pes();
  const char* why = "they are on other nodes";
  if (bootstrap.island().size() != bootstrap.node().size()) {
    why = settings.network ? "ONESIDE_NETWORK is set"
          : settings.island_size != 0
              ? "ONESIDE_ISLAND_SIZE is set"
              : "they are on other nodes, or not numbered in a row with these";
  }
  return fmt::format("maps {}, and reaches the rest through the network because {}; {}",
                     name_pes({mapped.begin(), mapped.end()}), why, network::nic_in_words(route));
}

}  // namespace oneside
