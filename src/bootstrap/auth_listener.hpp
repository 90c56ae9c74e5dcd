#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "bootstrap/address.hpp"
#include "bootstrap/credentials.hpp"
#include "bootstrap/socket.hpp"

// Authentication on a job's sockets. Anyone can connect to them, so each side signs the client's
// Hello with the key. Those within a node are abstract, so nothing is on disk, and there each side
// first checks that the other is the same user.

namespace oneside {

/// Who listens. A job's credentials name one socket for each.
enum class Service { bootstrap, launcher };

/// What a client says about itself.
struct PeerInfo {
  int32_t pe = 0;
  int32_t n_pes = 0;
  int32_t pid = 0;
  int32_t purpose = 0;  ///< The server gives it a meaning.
};

struct Connection {
  Socket socket;
  PeerInfo peer;
};

/// Listens for the holders of a job's credentials, and drops everyone else without ever waiting for
/// them.
class AuthListener {
 public:
  /// Nothing if another process listens there.
  static std::optional<AuthListener> open(const JobCredentials& credentials, Service service);
  /// For other nodes. Nothing, with errno set, if `here` cannot be had.
  static std::optional<AuthListener> open(const JobCredentials& credentials,
                                          const TcpEndpoint& here);

  /// 0 for an abstract socket.
  uint16_t port() const { return port_; }

  /// Appends the events after which accept_ready() has work.
  void watch(std::vector<pollfd>& events) const;

  /// The connections that have authenticated since the last call. Never blocks.
  std::vector<Connection> accept_ready();

 private:
  struct PendingConnection {
    Socket socket;
    std::vector<std::byte> received;
  };

  AuthListener(const JobCredentials& credentials, Socket listener, uint16_t port)
      : credentials_(credentials), listener_(std::move(listener)), port_(port) {}

  /// Reads what has arrived. Returns false while the Hello is incomplete.
  bool read_hello(PendingConnection& pending, std::vector<Connection>& accepted) const;

  JobCredentials credentials_;
  Socket listener_;
  uint16_t port_;
  std::deque<PendingConnection> pending_;
};

/// An authenticated connection to `service`. None if nobody listens, the server drops it or the
/// deadline passes. Throws if the listener is another user's or has another key.
Socket connect_local(const JobCredentials& credentials, Service service, const PeerInfo& peer,
                     Deadline deadline);

struct TcpConnectResult {
  Socket socket;  ///< None unless both ends authenticated.
  TcpEndpoint to{};
  bool unanswered = false;  ///< Something listens, but had said nothing by the deadline.
};

/// Tries all `endpoints` at once, and keeps the first that authenticates. The others may belong to
/// any program.
TcpConnectResult connect_tcp(const JobCredentials& credentials,
                             std::span<const TcpEndpoint> endpoints, const PeerInfo& peer,
                             Deadline deadline);

/// The socket's name in the abstract namespace, less the leading zero byte.
std::string socket_name(const JobCredentials& credentials, Service service);

}  // namespace oneside
