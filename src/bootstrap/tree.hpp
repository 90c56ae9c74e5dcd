#pragma once

#include "bootstrap/bootstrap_info.hpp"
#include "bootstrap/layout.hpp"
#include "bootstrap/wait_policy.hpp"

namespace oneside {

/// One node's TCP connections to its parent and its children, held by its local leader.
class NodeTree {
 public:
  /// Of a job on one node.
  NodeTree() = default;

  /// The two connections to a neighbour.
  struct Pair {
    Socket control;
    Socket data;
  };
  /// Connects to this node's children, and gives them the layout. The root has no `parent`.
  NodeTree(const BootstrapInfo& info, const RendezvousConfig& rendezvous, const JobLayout& layout,
           Pair parent);

  /// Turns this node's `data` into that of all nodes, merged in no set order, but alike for all.
  void allreduce(std::vector<std::byte>& data, const Merge& merge, const WaitPolicy& policy);

  /// Makes the other nodes' exchanges fail.
  void shut_down() const;

  /// The control connection, as yet unused, to each neighbour: the parent first, if there is one.
  std::vector<Descriptor> take_control_connections();

 private:
  struct Neighbour {
    std::string name;
    Pair sockets;
  };

  void add(std::string name, Pair sockets, Seconds peer_timeout);

  std::vector<Neighbour> neighbours_;
  size_t n_parents_ = 0;
};

}  // namespace oneside
