#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "bootstrap/socket.hpp"
#include "bootstrap/ticket.hpp"

// Admission to a job's sockets. They are abstract, so nothing is on disk and anyone on the machine
// can connect. Each side therefore checks that the other is the same user, and then shows its own
// half of the key.

namespace oneside {

/// Who listens. One token names a socket for each.
enum class Host { meeting, launcher };

/// What a visitor says about itself.
struct Introduction {
  int32_t pe = 0;
  int32_t n_pes = 0;
  int32_t pid = 0;
  int32_t purpose = 0;  ///< The host gives it a meaning.
};

struct Visitor {
  Socket socket;
  Introduction who;
};

/// Listens for the holders of a token, and drops everyone else without ever waiting for them.
class Doorway {
 public:
  /// Nothing if another process listens there.
  static std::optional<Doorway> open(const Token& token, Host host);

  /// Appends the events after which admit() has work.
  void watch(std::vector<pollfd>& events) const;

  /// Those who have shown the key since the last call. Never blocks.
  std::vector<Visitor> admit();

 private:
  struct Stranger {
    Socket socket;
    std::vector<std::byte> heard;
  };

  Doorway(const Token& token, Socket listener) : token_(token), listener_(std::move(listener)) {}

  /// Reads what has come. Returns false while the stranger has more to say.
  bool settle(Stranger& stranger, std::vector<Visitor>& admitted) const;

  Token token_;
  Socket listener_;
  std::deque<Stranger> strangers_;
};

/// A connection that `host` has admitted. None if nobody listens, the host is too busy or the
/// deadline passes. Throws if the listener is another user's or has another key.
Socket knock(const Token& token, Host host, const Introduction& who, Deadline deadline);

/// The socket's name in the abstract namespace, less the leading zero byte.
std::string socket_name(const Token& token, Host host);

}  // namespace oneside
