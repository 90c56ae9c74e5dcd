#pragma once

#include "bootstrap/layout.hpp"
#include "bootstrap/local_group.hpp"
#include "bootstrap/tree.hpp"

namespace oneside {

struct Gathered {
  JobLayout layout;
  LocalGroup node;
  NodeTree tree;  ///< Only the hub's has connections.
};

/// Waits until every PE has come. If they do not all come, those who did throw one error.
///
/// On each node one PE is host to the others, and becomes their hub: PE 0 in a job that has no
/// rendezvous, otherwise the first to come. It stops listening before it lets anyone go on, so the
/// next meeting can use the same token.
Gathered gather(const BootstrapInfo& bootstrap_info, Seconds timeout);

}  // namespace oneside
