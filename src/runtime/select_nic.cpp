#include "runtime/select_nic.hpp"

#include <sstream>

#include "heap/agreement.hpp"
#include "platform/error.hpp"
#include "topology/text.hpp"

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
                        const std::string& gpu_address) {
  LocalGroup& node = bootstrap.node();
  std::array<char, 32> address{};
  gpu_address.copy(address.data(), address.size() - 1);
  const auto addresses = node.allgather(address);
  std::string table;  // Two lines for each PE of the node.
  all_or_none(bootstrap, [&] {
    if (!node.is_leader()) return;
    std::vector<std::string> gpus;
    gpus.reserve(addresses.size());
    for (const auto& theirs : addresses) gpus.emplace_back(theirs.data());
    for (const NicSelection& selection :
         network::select_nics(settings, discover_topology(), gpus)) {
      table += fmt::format("{}\n{}", selection.why, static_cast<int>(selection.fabric));
      for (const std::string& name : selection.rails()) table += " " + name;
      table += "\n";
    }
  });
  broadcast_text(node, table);
  std::istringstream lines(table);
  NicSelection mine;
  std::string line;
  for (int rank = 0; rank <= node.rank(); ++rank) std::getline(std::getline(lines, mine.why), line);
  const std::vector<std::string> words = words_of(line);
  mine.fabric = static_cast<network::Fabric>(std::stoi(words.at(0)));
  if (words.size() == 1) return mine;
  mine.nic = words[1];
  mine.more_nics.assign(words.begin() + 2, words.end());
  return mine;
}

std::string select_interfaces(Bootstrap& bootstrap, const network::Provider& provider) {
  std::string names;
  all_or_none(bootstrap, [&] {
    if (bootstrap.node().is_leader() && provider.needs_interfaces())
      names = interfaces_of(bootstrap);
  });
  broadcast_text(bootstrap.node(), names);
  return names;
}

}  // namespace oneside
