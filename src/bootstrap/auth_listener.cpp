#include "bootstrap/auth_listener.hpp"

#include <sys/socket.h>
#include <sys/un.h>

#include <bit>
#include <cstring>

#include "bootstrap/tcp.hpp"
#include "platform/settings.hpp"

namespace oneside {
namespace {

/// Past this many silent connections the oldest goes. A slow PE among them knocks again.
constexpr size_t kMostStrangers = 64;

/// Changes with the format of any message on these sockets.
constexpr uint64_t kProtocol = 0x02'65'64'69'73'65'6e'6f;

enum Side : uint64_t { kVisitorSide, kHostSide };

struct Hello {
  uint64_t protocol;
  uint64_t challenge;
  PeerInfo who;
  uint64_t proof;

  static Hello make(const JobCredentials& token, const PeerInfo& who, uint16_t port) {
    Hello greeting{kProtocol, JobCredentials::random().sign({}), who, 0};
    greeting.proof = greeting.signature(kVisitorSide, token, port);
    return greeting;
  }

  /// With the port in it, a stranger who holds another of the job's ports cannot pass it on.
  uint64_t signature(Side side, const JobCredentials& token, uint16_t port) const {
    const auto [first, second] = std::bit_cast<std::array<uint64_t, 2>>(who);
    return token.sign(std::array<uint64_t, 6>{protocol, challenge, first, second, side, port});
  }
};

/// Calls bind or connect.
bool attach(decltype(::connect) call, const Socket& socket, const JobCredentials& token,
            Host host) {
  sockaddr_un address{AF_UNIX, {}};
  const size_t length = socket_name(token, host).copy(address.sun_path + 1, 100);
  return call(socket.get(), reinterpret_cast<const sockaddr*>(&address),
              offsetof(sockaddr_un, sun_path) + 1 + length) == 0;
}

}  // namespace

std::string socket_name(const JobCredentials& token, Host host) {
  return fmt::format("oneside-{}-{}-{}", host == Host::bootstrap ? "meeting" : "launcher",
                     ::geteuid(), token.spelling().substr(0, 2 * token.name.size()));
}

std::optional<AuthListener> AuthListener::open(const JobCredentials& token, Host host) {
  Socket listener = Socket::create();
  if (!attach(::bind, listener, token, host)) {
    if (errno == EADDRINUSE) return std::nullopt;
    fail_errno("name the job's socket");
  }
  if (::listen(listener.get(), 2 * kMaxPes) != 0) fail_errno("listen on the job's socket");
  return AuthListener(token, std::move(listener), 0);
}

std::optional<AuthListener> AuthListener::open(const JobCredentials& token, const TcpEnd& here) {
  Socket listener = listen_at(here);
  if (!listener) return std::nullopt;
  const uint16_t port = near_end(listener).port;
  return AuthListener(token, std::move(listener), port);
}

void AuthListener::watch(std::vector<pollfd>& events) const {
  events.push_back({listener_.get(), POLLIN, 0});
  for (const PendingConnection& stranger : strangers_)
    events.push_back({stranger.socket.get(), POLLIN, 0});
}

bool AuthListener::settle(PendingConnection& stranger, std::vector<Connection>& admitted) const {
  std::byte piece[sizeof(Hello)];
  const ssize_t got = ::recv(stranger.socket.get(), piece, sizeof piece - stranger.heard.size(), 0);
  if (got <= 0) return got == 0 || (errno != EAGAIN && errno != EINTR);
  stranger.heard.insert(stranger.heard.end(), piece, piece + got);
  if (stranger.heard.size() < sizeof(Hello)) return false;

  Hello greeting{};
  std::memcpy(writable_bytes_of(greeting).data(), stranger.heard.data(), sizeof greeting);
  const bool member = greeting.protocol == kProtocol &&
                      greeting.proof == greeting.signature(kVisitorSide, token_, port_);
  const uint64_t answer = member ? greeting.signature(kHostSide, token_, port_) : kProtocol;
  if (stranger.socket.send(bytes_of(answer), Deadline::after({})) && member) {
    admitted.push_back({std::move(stranger.socket), greeting.who});
  }
  return true;
}

std::vector<Connection> AuthListener::admit() {
  std::vector<Connection> admitted;
  for (auto stranger = strangers_.begin(); stranger != strangers_.end();) {
    stranger = settle(*stranger, admitted) ? strangers_.erase(stranger) : stranger + 1;
  }
  // Bounded, so that a flood of connections cannot keep the host from its other work.
  for (size_t turn = 0; turn < kMostStrangers; ++turn) {
    PendingConnection stranger{listener_.accept(), {}};
    if (stranger.socket) {
      if ((port_ == 0 && !stranger.socket.peer_is_same_user()) || settle(stranger, admitted))
        continue;
      if (strangers_.size() == kMostStrangers) strangers_.pop_front();
      strangers_.push_back(std::move(stranger));
    } else if (errno == EAGAIN) {
      break;
    } else if (errno == EMFILE && !strangers_.empty()) {
      strangers_.pop_front();
    } else if (errno == EMFILE || errno == ENFILE || errno == ENOMEM || errno == ENOBUFS) {
      // Any other error belongs to the one connection.
      fail_errno("accept a PE's connection");
    }
  }
  return admitted;
}

Socket knock(const JobCredentials& token, Host host, const PeerInfo& who, Deadline deadline) {
  Socket socket = Socket::create();
  if (!attach(::connect, socket, token, host)) {
    if (errno == ECONNREFUSED || errno == EAGAIN || errno == EINTR || errno == ENOENT) return {};
    fail_errno("connect to the job's socket");
  }
  if (!socket.peer_is_same_user()) {
    fail(Errc::system, "another user holds this job's socket, @{}; start the job again",
         socket_name(token, host));
  }
  const Hello greeting = Hello::make(token, who, 0);
  uint64_t answer = 0;
  if (!socket.send(bytes_of(greeting), deadline) ||
      !socket.receive(writable_bytes_of(answer), deadline)) {
    return {};
  }
  if (answer != greeting.signature(kHostSide, token, 0)) {
    fail(Errc::invalid_argument,
         "the job refused PE {}'s key; give every PE the same id and the same version of Oneside",
         who.pe);
  }
  return socket;
}

Dialled dial(const JobCredentials& token, std::span<const TcpEnd> doors, const PeerInfo& who,
             Deadline deadline) {
  struct Attempt {
    Socket socket;
    TcpEnd to;
    std::optional<Hello> sent;
  };
  std::vector<Attempt> attempts;
  for (const TcpEnd& door : doors) attempts.push_back({start_connecting(door), door, {}});
  while (true) {
    std::erase_if(attempts, [](const Attempt& attempt) { return !attempt.socket; });
    if (attempts.empty()) return {};
    std::vector<pollfd> events;
    events.reserve(attempts.size());
    for (const Attempt& attempt : attempts) {
      events.push_back({attempt.socket.get(), attempt.sent ? short{POLLIN} : short{POLLOUT}, 0});
    }
    if (!deadline.wait(events)) break;
    for (size_t i = 0; i < attempts.size(); ++i) {
      auto& [socket, to, sent] = attempts[i];
      if (events[i].revents == 0) continue;
      uint64_t answer = 0;
      if (!sent) {
        sent = Hello::make(token, who, to.port);
        if (socket.send(bytes_of(*sent), Deadline::after({}))) continue;
      } else if (socket.receive(writable_bytes_of(answer), Deadline::after({})) &&
                 answer == sent->signature(kHostSide, token, to.port)) {
        return {std::move(socket), to};
      }
      socket = {};
    }
  }
  const auto greeted = [](const Attempt& attempt) { return attempt.sent.has_value(); };
  return {{}, {}, std::ranges::any_of(attempts, greeted)};
}

}  // namespace oneside
