#include "bootstrap/tcp.hpp"

#include <linux/sockios.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/ioctl.h>

#include <cmath>

namespace oneside {
namespace {

/// The kernel's MAX_TCP_KEEPCNT.
constexpr int kMostProbes = 127;

void set_option(const Socket& socket, int level, int name, int value) {
  ::setsockopt(socket.get(), level, name, &value, sizeof value);
}

/// None if this kernel lacks the kind of address, or if `call`, bind or connect, fails.
Socket attach(decltype(::connect) call, const TcpEndpoint& end) {
  const sockaddr_storage address = end.to_sockaddr();
  Socket socket = Socket::create(address.ss_family);
  if (!socket) return {};
  set_option(socket, SOL_SOCKET, SO_REUSEADDR, 1);
  set_option(socket, IPPROTO_TCP, TCP_NODELAY, 1);
  if (call(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0 ||
      errno == EINPROGRESS) {
    return socket;
  }
  const int cause = errno;
  socket = {};
  errno = cause;
  return {};
}

}  // namespace

Socket listen_at(const TcpEndpoint& here) {
  Socket socket = attach(::bind, here);
  if (!socket) return {};
  // Clients send first, so a connection that says nothing can wait in the kernel.
  set_option(socket, IPPROTO_TCP, TCP_DEFER_ACCEPT, 3);
  return ::listen(socket.get(), SOMAXCONN) == 0 ? std::move(socket) : Socket();
}

Socket start_connecting(const TcpEndpoint& there) { return attach(::connect, there); }

TcpEndpoint local_endpoint(const Socket& socket) {
  sockaddr_storage address{};
  socklen_t size = sizeof address;
  ::getsockname(socket.get(), reinterpret_cast<sockaddr*>(&address), &size);
  return TcpEndpoint::from(reinterpret_cast<sockaddr*>(&address)).value_or(TcpEndpoint{});
}

void keep_alive(Socket& socket, Seconds peer_timeout) {
  if (peer_timeout.count() <= 0) return;
  // The kernel closes the connection after kMostProbes, which must take longer than `peer_timeout`.
  const int interval = static_cast<int>(std::min(std::ceil(peer_timeout.count() / 100), 3600.0));
  set_option(socket, IPPROTO_TCP, TCP_KEEPIDLE, interval);
  set_option(socket, IPPROTO_TCP, TCP_KEEPINTVL, interval);
  set_option(socket, IPPROTO_TCP, TCP_KEEPCNT, kMostProbes);
  set_option(socket, SOL_SOCKET, SO_KEEPALIVE, 1);
  socket.abort_transfers_when(
      [peer_timeout](const Socket& self) { return is_unresponsive(self, peer_timeout); });
}

bool is_unresponsive(const Socket& socket, Seconds peer_timeout) {
  tcp_info facts{};
  socklen_t size = sizeof facts;
  if (peer_timeout.count() <= 0) return false;
  if (::getsockopt(socket.get(), IPPROTO_TCP, TCP_INFO, &facts, &size) != 0) return false;
  // Not TCP_USER_TIMEOUT, which also ends a connection to a process that has only stopped reading.
  // Such a peer is probed ever less often, but answers each time.
  return std::chrono::milliseconds(facts.tcpi_last_ack_recv) >= peer_timeout &&
         facts.tcpi_probes + facts.tcpi_retransmits >= 2;
}

void set_send_buffer(const Socket& socket, int bytes) {
  set_option(socket, SOL_SOCKET, SO_SNDBUF, bytes);
}

size_t unacknowledged_bytes(const Socket& socket) {
  int bytes = 0;
  ::ioctl(socket.get(), SIOCOUTQ, &bytes);
  return bytes;
}

}  // namespace oneside
