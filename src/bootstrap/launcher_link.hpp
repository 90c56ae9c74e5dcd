#pragma once

#include <optional>

#include "bootstrap/socket.hpp"
#include "platform/settings.hpp"

namespace oneside {

/// The control connection from one PE to the `oneside run` that started it.
class LauncherLink {
 public:
  /// Nothing if `oneside run` did not start this process.
  static std::optional<LauncherLink> connect(const Settings& settings);

  /// Shows POLLRDHUP once the launcher wants the job ended, or has itself ended. The launcher then
  /// says why; the PE has a second to leave the GPU and exit.
  int socket() const { return socket_.get(); }

  /// This PE has said why the job ends; the launcher passes `status` on and adds nothing.
  void announce_exit(int status) const;

  /// This PE is about to exit only because another ended, so its own status means nothing. The
  /// launcher names the one that ended first and passes that status on, or 1 if it was 0.
  void announce_follower() const;

 private:
  explicit LauncherLink(Socket socket) : socket_(std::move(socket)) {}

  Socket socket_;
};

}  // namespace oneside
