#pragma once

#include <vector>

#include "bootstrap/launcher_protocol.hpp"
#include "launch/exit_tracker.hpp"

namespace oneside {

/// The launcher's end of its connections to a job's processes.
class ControlServer {
 public:
  ControlServer(const JobCredentials& credentials, int n_pes);

  /// Appends the events after which serve() has work.
  void watch(std::vector<pollfd>& events) const;

  /// Accepts new connections, and passes their messages to `exits`. Never blocks.
  void serve(ExitTracker& exits);

  /// Sends the PEs that wait in init whatever of `exited` they have not been sent.
  void notify_waiters(std::span<const int> exited);

  /// Who is connected in `role`.
  std::vector<PeerInfo> peers(ControlRole role) const;

  /// Hands over the connections of `role`.
  std::vector<Connection> take(ControlRole role);

  /// Shuts down the connections of `role`: all of them, or those of one PE.
  void shut_down(ControlRole role, std::optional<int> pe = std::nullopt) const;

 private:
  struct Client : Connection {
    size_t exits_sent = 0;
    ControlRole role() const { return static_cast<ControlRole>(peer.purpose); }
  };

  static void receive_messages(Client& client, ExitTracker& exits);

  AuthListener listener_;
  int n_pes_;
  std::vector<Client> clients_;
};

}  // namespace oneside
