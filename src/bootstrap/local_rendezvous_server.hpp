#pragma once

#include "bootstrap/node_discovery.hpp"
#include "bootstrap/pe_exit_monitor.hpp"
#include "bootstrap/rendezvous.hpp"

namespace oneside {

/// The local leader's side of a rendezvous.
///
/// It sends a client its own PE number at once, and later a BootstrapStatus and, on success, the
/// layout. A client sends exactly one byte. Sent before the status, it asks the leader to give up.
class LocalRendezvousServer {
 public:
  LocalRendezvousServer(const BootstrapInfo& info, Seconds timeout, PeExitMonitor& exit_monitor)
      : info_(info), timeout_(timeout), exit_monitor_(exit_monitor), clients_(info.n_pes) {}

  RendezvousResult serve(AuthListener listener, Deadline deadline) &&;

 private:
  NodeDiscovery::Result accept_all(AuthListener&& open, Deadline deadline);
  void add_client(Connection client);
  /// This node's side of node discovery, once it is time for that; otherwise null.
  NodeDiscovery* discovery();
  [[noreturn]] void fail_for_client(int socket);
  [[noreturn]] void fail_for_missing();

  const BootstrapInfo& info_;
  Seconds timeout_;
  PeExitMonitor& exit_monitor_;
  std::vector<Socket> clients_;  ///< By PE.
  std::vector<int> here_{info_.pe};
  Deadline network_start_ =
      info_.rendezvous ? Deadline::after(info_.rendezvous->network_delay) : Deadline();
  std::unique_ptr<NodeDiscovery> discovery_;
  bool is_root_ = false;
};

[[noreturn]] void fail_for_lost(int pe);
[[noreturn]] void fail_for_exited(int pe, int n_pes);

}  // namespace oneside
