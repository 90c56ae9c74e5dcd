#include "runtime/select_nic.hpp"

#include <sstream>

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
                        const network::Provider& provider, const std::string& gpu_address) {
  const LocalGroup& node = bootstrap.node();
  const std::vector<std::string> addresses = gather_text(bootstrap, gpu_address);
  std::string table;  // A line of interfaces, and two for each PE of the node.
  all_or_none(bootstrap, [&] {
    // One PE looks at the node for all, since that takes tens of milliseconds.
    if (node.rank() != 0) return;
    if (provider.needs_interfaces()) table = interfaces_of(bootstrap);
    table += "\n";
    std::vector<std::string> gpus;
    for (const int pe : node.pes()) gpus.push_back(addresses[pe]);
    for (const NicSelection& selection : network::select_nics(settings, discover_topology(), gpus))
      table += fmt::format("{}\n{}\n", selection.nic, selection.why);
  });
  std::istringstream lines(gather_text(bootstrap, table)[node.pes().front()]);
  NicSelection mine;
  std::getline(lines, mine.interfaces);
  for (int rank = 0; rank <= node.rank(); ++rank)
    std::getline(std::getline(lines, mine.nic), mine.why);
  if (bootstrap.n_nodes() == 1 && provider.needs_interfaces()) {
    return {"", "the job is on one node", mine.interfaces};
  }
  return mine;
}

}  // namespace oneside
