#include "bootstrap/launcher_link.hpp"

#include "bootstrap/launcher_protocol.hpp"

namespace oneside {

using namespace std::chrono_literals;

std::optional<JobCredentials> launcher_credentials(const Settings& settings) {
  if (settings.job.empty()) return std::nullopt;
  const std::optional<JobCredentials> credentials = JobCredentials::parse(settings.job);
  if (!credentials || settings.pe < 0 || settings.pe >= settings.n_pes) {
    fail(Errc::invalid_argument,
         "ONESIDE_JOB, ONESIDE_PE and ONESIDE_PES are not as `oneside run` sets them; unset them");
  }
  return credentials;
}

Socket connect_to_launcher(const JobCredentials& credentials, ControlRole role, int pe, pid_t pid) {
  // A launcher that is swamped by a large job drops a client; one that has gone drops all.
  for (int attempt = 0; attempt < 4; ++attempt) {
    const PeerInfo peer{pe, 0, pid, static_cast<int32_t>(role)};
    if (Socket socket = connect_local(credentials, Service::launcher, peer, {})) return socket;
    Deadline::after(1ms * (1 << 2 * attempt)).sleep();
  }
  return {};
}

std::optional<LauncherLink> LauncherLink::connect(const Settings& settings) {
  const std::optional<JobCredentials> credentials = launcher_credentials(settings);
  if (!credentials) return std::nullopt;
  Socket socket = connect_to_launcher(*credentials, ControlRole::member, settings.pe, ::getpid());
  if (!socket) return std::nullopt;
  return LauncherLink(std::move(socket));
}

void LauncherLink::announce_exit(int status) const {
  socket_.send(bytes_of(ControlMessage{ControlMessage::Kind::exit, status}), Deadline::after(1s));
}

void LauncherLink::announce_follower() const {
  socket_.send(bytes_of(ControlMessage{ControlMessage::Kind::follower, 0}), Deadline::after(1s));
}

}  // namespace oneside
