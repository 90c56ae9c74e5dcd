#pragma once

#include "bootstrap/layout.hpp"
#include "bootstrap/local_group.hpp"
#include "bootstrap/tree.hpp"

namespace oneside {

struct RendezvousResult {
  JobLayout layout;
  LocalGroup node;
  NodeTree tree;  ///< Only the leader's has connections.
};

/// Waits until every PE has arrived. If they do not all arrive, those who did throw one error.
///
/// On each node one PE listens for the others, and becomes the local leader: PE 0 in a job with no
/// RendezvousConfig, otherwise the first to arrive. It stops listening before it lets anyone go on,
/// so the next bootstrap can use the same credentials.
RendezvousResult run_rendezvous(const BootstrapInfo& info, Seconds timeout);

}  // namespace oneside
