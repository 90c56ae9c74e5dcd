#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "bootstrap/address.hpp"
#include "bootstrap/credentials.hpp"
#include "bootstrap/socket.hpp"

// Admission to a job's sockets. Anyone can connect to them, so each side signs the visitor's
// greeting with the key. Those within a node are abstract, so nothing is on disk, and there each
// side first checks that the other is the same user.

namespace oneside {

/// Who listens. One token names a socket for each.
enum class Host { bootstrap, launcher };

/// What a visitor says about itself.
struct PeerInfo {
  int32_t pe = 0;
  int32_t n_pes = 0;
  int32_t pid = 0;
  int32_t purpose = 0;  ///< The host gives it a meaning.
};

struct Connection {
  Socket socket;
  PeerInfo who;
};

/// Listens for the holders of a token, and drops everyone else without ever waiting for them.
class AuthListener {
 public:
  /// Nothing if another process listens there.
  static std::optional<AuthListener> open(const JobCredentials& token, Host host);
  /// For other nodes. Nothing, with errno set, if `here` cannot be had.
  static std::optional<AuthListener> open(const JobCredentials& token, const TcpEnd& here);

  /// 0 for an abstract socket.
  uint16_t port() const { return port_; }

  /// Appends the events after which admit() has work.
  void watch(std::vector<pollfd>& events) const;

  /// Those who have shown the key since the last call. Never blocks.
  std::vector<Connection> admit();

 private:
  struct PendingConnection {
    Socket socket;
    std::vector<std::byte> heard;
  };

  AuthListener(const JobCredentials& token, Socket listener, uint16_t port)
      : token_(token), listener_(std::move(listener)), port_(port) {}

  /// Reads what has come. Returns false while the stranger has more to say.
  bool settle(PendingConnection& stranger, std::vector<Connection>& admitted) const;

  JobCredentials token_;
  Socket listener_;
  uint16_t port_;
  std::deque<PendingConnection> strangers_;
};

/// A connection that `host` has admitted. None if nobody listens, the host is too busy or the
/// deadline passes. Throws if the listener is another user's or has another key.
Socket knock(const JobCredentials& token, Host host, const PeerInfo& who, Deadline deadline);

struct Dialled {
  Socket socket;  ///< None unless a holder of the token admitted it.
  TcpEnd to{};
  bool unanswered = false;  ///< Something listens, but had said nothing by the deadline.
};

/// Knocks at all of `doors` at once, and keeps the first that opens. Others may be anybody's.
Dialled dial(const JobCredentials& token, std::span<const TcpEnd> doors, const PeerInfo& who,
             Deadline deadline);

/// The socket's name in the abstract namespace, less the leading zero byte.
std::string socket_name(const JobCredentials& token, Host host);

}  // namespace oneside
