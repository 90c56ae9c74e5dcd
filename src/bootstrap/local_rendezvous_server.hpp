#pragma once

#include "bootstrap/node_discovery.hpp"
#include "bootstrap/pe_exit_monitor.hpp"
#include "bootstrap/rendezvous.hpp"

namespace oneside {

/// The host's side of a gathering.
///
/// It sends a guest its own number at once, and later an BootstrapStatus and, if that is good, the
/// layout. A guest sends exactly one byte. Sent before the outcome, it asks the host to give up.
class LocalRendezvousServer {
 public:
  LocalRendezvousServer(const BootstrapInfo& bootstrap_info, Seconds timeout,
                        PeExitMonitor& departures)
      : bootstrap_info_(bootstrap_info),
        timeout_(timeout),
        departures_(departures),
        guests_(bootstrap_info.n_pes) {}

  Gathered host(AuthListener doorway, Deadline deadline) &&;

 private:
  NodeDiscovery::Result seat_everyone(AuthListener&& open, Deadline deadline);
  void seat(Connection visitor);
  /// This node's part in the census, once it is time for that; otherwise null.
  NodeDiscovery* census();
  [[noreturn]] void fail_for_restless(int socket);
  [[noreturn]] void fail_for_the_missing();

  const BootstrapInfo& bootstrap_info_;
  Seconds timeout_;
  PeExitMonitor& departures_;
  std::vector<Socket> guests_;  ///< By PE.
  std::vector<int> here_{bootstrap_info_.pe};
  Deadline held_back_until_ = bootstrap_info_.rendezvous
                                  ? Deadline::after(bootstrap_info_.rendezvous->hold_back)
                                  : Deadline();
  std::unique_ptr<NodeDiscovery> census_;
  bool is_root_ = false;
};

[[noreturn]] void fail_for_lost(int pe);
[[noreturn]] void fail_for_departed(int pe, int n_pes);

}  // namespace oneside
