#pragma once

#include <optional>
#include <string>
#include <vector>

#include "bootstrap/address.hpp"
#include "bootstrap/node.hpp"
#include "platform/settings.hpp"

namespace oneside {

/// How the nodes of a job that may have several find each other: all connect to one, the root.
struct RendezvousConfig {
  explicit RendezvousConfig(std::vector<std::string> root, const Settings& settings)
      : root_hosts(std::move(root)),
        interfaces(settings.socket_interface),
        peer_timeout(settings.peer_timeout) {}

  std::vector<std::string> root_hosts;  ///< Names or addresses, of which one must reach it.
  std::optional<NodeId> root_id;        ///< Without it the root is the node of PE 0.
  /// How long to leave the network alone, in case every PE comes to this node.
  Seconds network_delay{0};
  std::string interfaces;
  Seconds peer_timeout;  ///< With a node that has fallen silent.
  Node here = Node::here();
};

/// For a job of which nobody knows whether it spans nodes.
inline constexpr Seconds kLocalGracePeriod{1};

}  // namespace oneside
