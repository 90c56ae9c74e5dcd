#include "bootstrap/layout.hpp"

#include <fmt/core.h>

#include "bootstrap/pe_list.hpp"

namespace oneside {

int JobLayout::parent_of(int node) const {
  if (node == root) return -1;
  const int place = (node - root + n_nodes()) % n_nodes();
  return ((place - 1) / kFanOut + root) % n_nodes();
}

std::vector<int> JobLayout::children_of(int node) const {
  std::vector<int> children;
  for (int other = 0; other < n_nodes(); ++other) {
    if (parent_of(other) == node) children.push_back(other);
  }
  return children;
}

std::vector<int> JobLayout::pes_on(int node) const {
  std::vector<int> pes;
  for (int pe = 0; pe < std::ssize(node_of); ++pe) {
    if (node_of[pe] == node) pes.push_back(pe);
  }
  return pes;
}

std::set<std::string> JobLayout::interfaces_on(int node) const {
  if (n_nodes() == 1) return {"lo"};
  // Nodes may have reached the root over different networks, so each needs a way to them all.
  std::set<IpAddress> sources;
  for (int other = 0; other < n_nodes(); ++other) {
    if (other == root) continue;
    const IpAddress& endpoint = nodes[other].endpoint.address;
    if (const auto source = other == node ? endpoint : source_address_for(endpoint))
      sources.insert(*source);
  }
  std::set<std::string> names;
  for (const IpAddress& source : sources) names.insert(interface_with(source));
  names.erase("");
  return names;
}

std::string JobLayout::describe(int node) const {
  return fmt::format("{} on {}", name_pes(pes_on(node)), nodes[node].node.name());
}

bool JobLayout::send(const Socket& socket, Deadline deadline) const {
  return socket.send_list(nodes, deadline) && socket.send_list(node_of, deadline) &&
         socket.send(bytes_of(root), deadline);
}

bool JobLayout::receive(const Socket& socket, int n_pes, Deadline deadline) {
  const auto exists = [&](int node) { return node >= 0 && node < n_nodes(); };
  return socket.receive_list(nodes, n_pes, deadline) &&
         socket.receive_list(node_of, n_pes, deadline) &&
         socket.receive(writable_bytes_of(root), deadline) && std::ssize(node_of) == n_pes &&
         exists(root) && std::ranges::all_of(node_of, exists);
}

}  // namespace oneside
