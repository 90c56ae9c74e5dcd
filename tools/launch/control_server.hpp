#pragma once

#include <vector>

#include "bootstrap/launcher_protocol.hpp"
#include "launch/exit_tracker.hpp"

namespace oneside {

/// The launcher's end of its connections to a job's processes.
class ControlServer {
 public:
  ControlServer(const JobCredentials& token, int n_pes);

  /// Appends the events after which serve() has work.
  void watch(std::vector<pollfd>& events) const;

  /// Takes new calls, and passes reports to `inquest`. Never blocks.
  void serve(ExitTracker& inquest);

  /// Sends the PEs that wait in init whatever of `departed` they have not heard.
  void tell_waiters(std::span<const int> departed);

  /// Who is connected for `errand`.
  std::vector<PeerInfo> callers(Errand errand) const;

  /// Hands over the connections for `errand`.
  std::vector<Connection> take(Errand errand);

  /// Hangs up on those connected for `errand`: all of them, or those of one PE.
  void hang_up(Errand errand, std::optional<int> pe = std::nullopt) const;

 private:
  struct Call : Connection {
    size_t departures_told = 0;
    Errand errand() const { return static_cast<Errand>(who.purpose); }
  };

  static void hear(Call& call, ExitTracker& inquest);

  AuthListener doorway_;
  int n_pes_;
  std::vector<Call> calls_;
};

}  // namespace oneside
