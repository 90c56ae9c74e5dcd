#pragma once

#include <set>
#include <string>
#include <vector>

#include "bootstrap/address.hpp"
#include "bootstrap/node.hpp"
#include "bootstrap/socket.hpp"

namespace oneside {

/// Where the PEs of a job are, and the tree that joins their nodes.
struct JobLayout {
  static constexpr int kFanOut = 8;

  struct NodeInfo {
    Node node;
    TcpEndpoint endpoint;  ///< Where it listens for its parent.
  };

  std::vector<NodeInfo> nodes;   ///< By node. They are in the order of their first PEs.
  std::vector<int32_t> node_of;  ///< By PE.
  int32_t root = 0;

  static JobLayout of_one_node(int n_pes) {
    return {{NodeInfo{Node::here(), {}}}, std::vector<int32_t>(n_pes), 0};
  }

  int n_nodes() const { return static_cast<int>(nodes.size()); }
  /// -1 for the root.
  int parent_of(int node) const;
  std::vector<int> children_of(int node) const;

  /// Ascending.
  std::vector<int> pes_on(int node) const;

  /// The interfaces of this node, which is `node`, that lead to where the job's nodes have listened
  /// for each other. For a job on one node, loopback.
  std::set<std::string> interfaces_on(int node) const;

  /// "PEs 4-7 on node2".
  std::string describe(int node) const;

  bool send(const Socket& socket, Deadline deadline) const;
  /// False too unless what comes is a layout of `n_pes`.
  bool receive(const Socket& socket, int n_pes, Deadline deadline);
};

}  // namespace oneside
