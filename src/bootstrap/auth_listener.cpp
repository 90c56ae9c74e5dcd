#include "bootstrap/auth_listener.hpp"

#include <sys/socket.h>
#include <sys/un.h>

#include <bit>
#include <cstring>

#include "bootstrap/tcp.hpp"

namespace oneside {
namespace {

/// Past this many silent connections the oldest is dropped. A slow PE among them connects again.
constexpr size_t kMaxPending = 64;

/// Changes with the format of any message on these sockets.
constexpr uint64_t kProtocol = 0x04'65'64'69'73'65'6e'6f;

enum Side : uint64_t { kClientSide, kServerSide };

struct Hello {
  uint64_t protocol;
  uint64_t challenge;
  PeerInfo peer;
  uint64_t proof;

  static Hello make(const JobCredentials& credentials, const PeerInfo& peer, uint16_t port) {
    Hello hello{kProtocol, JobCredentials::random().sign({}), peer, 0};
    hello.proof = hello.signature(kClientSide, credentials, port);
    return hello;
  }

  /// With the port in it, a process that holds another of the job's ports cannot relay it.
  uint64_t signature(Side side, const JobCredentials& credentials, uint16_t port) const {
    const auto [first, second] = std::bit_cast<std::array<uint64_t, 2>>(peer);
    return credentials.sign(
        std::array<uint64_t, 6>{protocol, challenge, first, second, side, port});
  }
};

/// Calls bind or connect.
bool attach(decltype(::connect) call, const Socket& socket, const JobCredentials& credentials,
            Service service) {
  sockaddr_un address{AF_UNIX, {}};
  const size_t length = socket_name(credentials, service).copy(address.sun_path + 1, 100);
  return call(socket.get(), reinterpret_cast<const sockaddr*>(&address),
              offsetof(sockaddr_un, sun_path) + 1 + length) == 0;
}

}  // namespace

std::string socket_name(const JobCredentials& credentials, Service service) {
  return fmt::format("oneside-{}-{}-{}", service == Service::bootstrap ? "bootstrap" : "launcher",
                     ::geteuid(), credentials.to_string().substr(0, 2 * credentials.name.size()));
}

std::optional<AuthListener> AuthListener::open(const JobCredentials& credentials, Service service) {
  Socket listener = Socket::create();
  if (!attach(::bind, listener, credentials, service)) {
    if (errno == EADDRINUSE) return std::nullopt;
    fail_errno("name the job's socket");
  }
  if (::listen(listener.get(), SOMAXCONN) != 0) fail_errno("listen on the job's socket");
  return AuthListener(credentials, std::move(listener), 0);
}

std::optional<AuthListener> AuthListener::open(const JobCredentials& credentials,
                                               const TcpEndpoint& here) {
  Socket listener = listen_at(here);
  if (!listener) return std::nullopt;
  const uint16_t port = local_endpoint(listener).port;
  return AuthListener(credentials, std::move(listener), port);
}

void AuthListener::watch(std::vector<pollfd>& events) const {
  events.push_back({listener_.get(), POLLIN, 0});
  for (const PendingConnection& pending : pending_)
    events.push_back({pending.socket.get(), POLLIN, 0});
}

bool AuthListener::read_hello(PendingConnection& pending, std::vector<Connection>& accepted) const {
  std::byte piece[sizeof(Hello)];
  const ssize_t got =
      ::recv(pending.socket.get(), piece, sizeof piece - pending.received.size(), 0);
  if (got <= 0) return got == 0 || (errno != EAGAIN && errno != EINTR);
  pending.received.insert(pending.received.end(), piece, piece + got);
  if (pending.received.size() < sizeof(Hello)) return false;

  Hello hello{};
  std::memcpy(writable_bytes_of(hello).data(), pending.received.data(), sizeof hello);
  const bool authentic = hello.protocol == kProtocol &&
                         hello.proof == hello.signature(kClientSide, credentials_, port_);
  const uint64_t reply = authentic ? hello.signature(kServerSide, credentials_, port_) : kProtocol;
  if (pending.socket.send(bytes_of(reply), Deadline::after({})) && authentic) {
    accepted.push_back({std::move(pending.socket), hello.peer});
  }
  return true;
}

std::vector<Connection> AuthListener::accept_ready() {
  std::vector<Connection> accepted;
  for (auto pending = pending_.begin(); pending != pending_.end();) {
    pending = read_hello(*pending, accepted) ? pending_.erase(pending) : pending + 1;
  }
  // Bounded, so that a flood of connections cannot keep the server from its other work.
  for (size_t turn = 0; turn < kMaxPending; ++turn) {
    PendingConnection pending{listener_.accept(), {}};
    if (pending.socket) {
      if ((port_ == 0 && !pending.socket.peer_is_same_user()) || read_hello(pending, accepted))
        continue;
      if (pending_.size() == kMaxPending) pending_.pop_front();
      pending_.push_back(std::move(pending));
    } else if (errno == EAGAIN) {
      break;
    } else if (errno == EMFILE && !pending_.empty()) {
      pending_.pop_front();
    } else if (errno == EMFILE || errno == ENFILE || errno == ENOMEM || errno == ENOBUFS) {
      // Any other error belongs to the one connection.
      fail_errno("accept a PE's connection");
    }
  }
  return accepted;
}

Socket connect_local(const JobCredentials& credentials, Service service, const PeerInfo& peer,
                     Deadline deadline) {
  Socket socket = Socket::create();
  while (!attach(::connect, socket, credentials, service)) {
    if (errno == ECONNREFUSED || errno == EINTR || errno == ENOENT) return {};
    if (errno != EAGAIN) fail_errno("connect to the job's socket");
    // The listener's backlog is full, and a node can have more PEs than that holds.
    if (deadline.passed()) return {};
    deadline.or_sooner(Deadline::after(std::chrono::milliseconds(20))).sleep();
  }
  if (!socket.peer_is_same_user()) {
    fail(Errc::system, "another user holds this job's socket, @{}; start the job again",
         socket_name(credentials, service));
  }
  const Hello hello = Hello::make(credentials, peer, 0);
  uint64_t reply = 0;
  if (!socket.send(bytes_of(hello), deadline) ||
      !socket.receive(writable_bytes_of(reply), deadline)) {
    return {};
  }
  if (reply != hello.signature(kServerSide, credentials, 0)) {
    fail(Errc::invalid_argument,
         "the job refused PE {}'s key; give every PE the same id and the same version of Oneside",
         peer.pe);
  }
  return socket;
}

TcpConnectResult connect_tcp(const JobCredentials& credentials,
                             std::span<const TcpEndpoint> endpoints, const PeerInfo& peer,
                             Deadline deadline) {
  struct Attempt {
    Socket socket;
    TcpEndpoint to;
    std::optional<Hello> sent;
  };
  std::vector<Attempt> attempts;
  for (const TcpEndpoint& endpoint : endpoints)
    attempts.push_back({start_connecting(endpoint), endpoint, {}});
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
      uint64_t reply = 0;
      if (!sent) {
        sent = Hello::make(credentials, peer, to.port);
        if (socket.send(bytes_of(*sent), Deadline::after({}))) continue;
      } else if (socket.receive(writable_bytes_of(reply), Deadline::after({})) &&
                 reply == sent->signature(kServerSide, credentials, to.port)) {
        return {std::move(socket), to};
      }
      socket = {};
    }
  }
  const auto sent_hello = [](const Attempt& attempt) { return attempt.sent.has_value(); };
  return {{}, {}, std::ranges::any_of(attempts, sent_hello)};
}

}  // namespace oneside
