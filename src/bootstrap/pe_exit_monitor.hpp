#pragma once

#include "bootstrap/bootstrap_info.hpp"
#include "bootstrap/launcher_protocol.hpp"

namespace oneside {

/// Learns from `oneside run` which PEs have exited, and so will never come. It connects only once
/// the wait has grown long.
class PeExitMonitor {
 public:
  explicit PeExitMonitor(const BootstrapInfo& info)
      : launcher_(info.launcher), pe_(info.pe), start_(Deadline::after(Seconds(0.1))) {}

  /// Sleeps until one of `events`, a PE's exit or the deadline. Returns the PE that exited, if any.
  std::optional<int> wait(std::vector<pollfd>& events, Deadline deadline) {
    if (launcher_ && start_.passed()) {
      socket_ = connect_to_launcher(*launcher_, ControlRole::waiter, pe_, ::getpid());
      launcher_.reset();
    }
    events.push_back({socket_.get(), POLLIN, 0});
    (launcher_ ? deadline.or_sooner(start_) : deadline).wait(events);
    if (events.back().revents == 0) return std::nullopt;
    if (int32_t pe = 0; socket_.receive(writable_bytes_of(pe))) return pe;
    socket_ = {};
    return std::nullopt;
  }

 private:
  std::optional<JobCredentials> launcher_;
  int pe_;
  Deadline start_;
  Socket socket_;
};

}  // namespace oneside
