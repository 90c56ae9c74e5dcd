#include "runtime/select_nic.hpp"

#include <sstream>

#include "heap/agreement.hpp"
#include "platform/error.hpp"
#include "topology/hardware.hpp"

namespace oneside {
namespace {

using network::NicSelection;

/// Gives every member the leader's `text`.
void broadcast_text(LocalGroup& group, std::string& text) {
  size_t size = text.size();
  group.broadcast_bytes(writable_bytes_of(size));
  text.resize(size);
  group.broadcast_bytes(std::as_writable_bytes(std::span(text)));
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
                        const network::Provider& provider, const std::string& gpu_address) {
  LocalGroup& node = bootstrap.node();
  std::array<char, 32> address{};
  gpu_address.copy(address.data(), address.size() - 1);
  const auto addresses = node.allgather(address);
  std::string table;  // A line of interfaces, and two for each PE of the node.
  all_or_none(bootstrap, [&] {
    // One PE looks at the node for all, since that takes tens of milliseconds.
    if (!node.is_leader()) return;
    if (provider.needs_interfaces()) table = interfaces_of(bootstrap);
    table += "\n";
    std::vector<std::string> gpus;
    gpus.reserve(addresses.size());
    for (const auto& theirs : addresses) gpus.emplace_back(theirs.data());
    for (const NicSelection& selection : network::select_nics(settings, discover_topology(), gpus))
      table += fmt::format("{}\n{}\n", selection.nic, selection.why);
  });
  broadcast_text(node, table);
  std::istringstream lines(table);
  NicSelection mine;
  std::getline(lines, mine.interfaces);
  for (int rank = 0; rank <= node.rank(); ++rank)
    std::getline(std::getline(lines, mine.nic), mine.why);
  if (bootstrap.n_nodes() == 1 && provider.needs_interfaces())
    mine = {"", "the job is on one node", mine.interfaces};
  mine.nic = Hardware(settings.assume).nic_to_open(mine.nic);
  return mine;
}

}  // namespace oneside
