#include "bootstrap/doorway.hpp"

#include <sys/socket.h>
#include <sys/un.h>

#include <cstring>

namespace oneside {
namespace {

/// Past this many silent connections the oldest goes. A slow PE among them knocks again.
constexpr size_t kMostStrangers = 64;

/// Changes with the format of any message on these sockets.
constexpr uint64_t kProtocol = 0x01'65'64'69'73'65'6e'6f;

struct Greeting {
  uint64_t protocol;
  uint64_t proof;
  Introduction who;
};

enum Side { kVisitorSide, kHostSide };

uint64_t proof_of(Side side, const Token& token) {
  uint64_t half = 0;
  std::memcpy(&half, &token.key[side * sizeof half], sizeof half);
  return half;
}

/// Calls bind or connect.
bool attach(decltype(::connect) call, const Socket& socket, const Token& token, Host host) {
  sockaddr_un address{AF_UNIX, {}};
  const size_t length = socket_name(token, host).copy(address.sun_path + 1, 100);
  return call(socket.get(), reinterpret_cast<const sockaddr*>(&address),
              offsetof(sockaddr_un, sun_path) + 1 + length) == 0;
}

}  // namespace

std::string socket_name(const Token& token, Host host) {
  return fmt::format("oneside-{}-{}-{}", host == Host::meeting ? "meeting" : "launcher",
                     ::geteuid(), token.spelling().substr(0, 2 * token.name.size()));
}

std::optional<Doorway> Doorway::open(const Token& token, Host host) {
  Socket listener = Socket::create();
  if (!attach(::bind, listener, token, host)) {
    if (errno == EADDRINUSE) return std::nullopt;
    fail_errno("name the job's socket");
  }
  if (::listen(listener.get(), 2 * kMaxPes) != 0) fail_errno("listen on the job's socket");
  return Doorway(token, std::move(listener));
}

void Doorway::watch(std::vector<pollfd>& events) const {
  events.push_back({listener_.get(), POLLIN, 0});
  for (const Stranger& stranger : strangers_) events.push_back({stranger.socket.get(), POLLIN, 0});
}

bool Doorway::settle(Stranger& stranger, std::vector<Visitor>& admitted) const {
  std::byte piece[sizeof(Greeting)];
  const ssize_t got = ::recv(stranger.socket.get(), piece, sizeof piece - stranger.heard.size(), 0);
  if (got <= 0) return got == 0 || (errno != EAGAIN && errno != EINTR);
  stranger.heard.insert(stranger.heard.end(), piece, piece + got);
  if (stranger.heard.size() < sizeof(Greeting)) return false;

  Greeting greeting{};
  std::memcpy(writable_bytes_of(greeting).data(), stranger.heard.data(), sizeof greeting);
  const bool member =
      greeting.protocol == kProtocol && greeting.proof == proof_of(kVisitorSide, token_);
  const uint64_t answer = member ? proof_of(kHostSide, token_) : kProtocol;
  if (stranger.socket.send(bytes_of(answer), Deadline::after({})) && member) {
    admitted.push_back({std::move(stranger.socket), greeting.who});
  }
  return true;
}

std::vector<Visitor> Doorway::admit() {
  std::vector<Visitor> admitted;
  for (auto stranger = strangers_.begin(); stranger != strangers_.end();) {
    stranger = settle(*stranger, admitted) ? strangers_.erase(stranger) : stranger + 1;
  }
  // Bounded, so that a flood of connections cannot keep the host from its other work.
  for (size_t turn = 0; turn < kMostStrangers; ++turn) {
    Stranger stranger{listener_.accept(), {}};
    if (stranger.socket) {
      if (!stranger.socket.peer_is_same_user() || settle(stranger, admitted)) continue;
      if (strangers_.size() == kMostStrangers) strangers_.pop_front();
      strangers_.push_back(std::move(stranger));
    } else if (errno == EAGAIN) {
      break;
    } else if (errno == EMFILE && !strangers_.empty()) {
      strangers_.pop_front();
    } else if (errno != EINTR && errno != ECONNABORTED) {
      fail_errno("accept a PE's connection");
    }
  }
  return admitted;
}

Socket knock(const Token& token, Host host, const Introduction& who, Deadline deadline) {
  Socket socket = Socket::create();
  if (!attach(::connect, socket, token, host)) {
    if (errno == ECONNREFUSED || errno == EAGAIN || errno == EINTR || errno == ENOENT) return {};
    fail_errno("connect to the job's socket");
  }
  if (!socket.peer_is_same_user()) {
    fail(Errc::system, "another user holds this job's socket, @{}; start the job again",
         socket_name(token, host));
  }
  const Greeting greeting{kProtocol, proof_of(kVisitorSide, token), who};
  uint64_t answer = 0;
  if (!socket.send(bytes_of(greeting), deadline) ||
      !socket.receive(writable_bytes_of(answer), deadline)) {
    return {};
  }
  if (answer != proof_of(kHostSide, token)) {
    fail(Errc::invalid_argument,
         "the job refused PE {}'s key; give every PE the same id and the same version of Oneside",
         who.pe);
  }
  return socket;
}

}  // namespace oneside
