#include "bootstrap/launcher_link.hpp"

#include "bootstrap/launcher_protocol.hpp"

namespace oneside {

using namespace std::chrono_literals;

std::optional<JobCredentials> launcher_token(const Settings& settings) {
  if (settings.job.empty()) return std::nullopt;
  const std::optional<JobCredentials> token = JobCredentials::parse(settings.job);
  if (!token || settings.pe < 0 || settings.pe >= settings.n_pes) {
    fail(Errc::invalid_argument,
         "ONESIDE_JOB, ONESIDE_PE and ONESIDE_PES are not as `oneside run` sets them; unset them");
  }
  return token;
}

Socket call_launcher(const JobCredentials& token, Errand errand, int pe, pid_t pid) {
  // A launcher that is swamped by a large job drops a caller; one that has gone drops all.
  for (int attempt = 0; attempt < 4; ++attempt) {
    const PeerInfo who{pe, 0, pid, static_cast<int32_t>(errand)};
    if (Socket socket = knock(token, Host::launcher, who, {})) return socket;
    Deadline::after(1ms * (1 << 2 * attempt)).sleep();
  }
  return {};
}

std::optional<LauncherLink> LauncherLink::connect(const Settings& settings) {
  const std::optional<JobCredentials> token = launcher_token(settings);
  if (!token) return std::nullopt;
  Socket socket = call_launcher(*token, Errand::member, settings.pe, ::getpid());
  if (!socket) return std::nullopt;
  return LauncherLink(std::move(socket));
}

void LauncherLink::announce_exit(int status) const {
  socket_.send(bytes_of(Report{Report::Kind::exit, status}), Deadline::after(1s));
}

void LauncherLink::announce_follower() const {
  socket_.send(bytes_of(Report{Report::Kind::follower, 0}), Deadline::after(1s));
}

}  // namespace oneside
