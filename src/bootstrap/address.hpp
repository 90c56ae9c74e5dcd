#pragma once

#include <sys/socket.h>

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace oneside {

/// An IPv6 address, or an IPv4 address in its IPv6 form (::ffff:a.b.c.d).
using IpAddress = std::array<uint8_t, 16>;

std::string format_address(const IpAddress& address);

/// The addresses of `host`, a name or a numeric address. None if it has none now.
std::vector<IpAddress> resolve(const std::string& host);

/// Whether `choice`, in the form of ONESIDE_SOCKET_INTERFACE, takes the interface `name`.
bool matches_interface(std::string_view choice, std::string_view name);

/// The addresses of this node's interfaces that `choice` takes, likeliest to reach other nodes
/// first. Loopback counts only if nothing else does.
std::vector<IpAddress> local_addresses(std::string_view choice);

bool is_loopback(const IpAddress& address);

/// The address of this node from which packets to `there` would leave. None is sent.
std::optional<IpAddress> source_address_for(const IpAddress& there);

/// The name of the interface that has `address`; empty if none has.
std::string interface_with(const IpAddress& address);

/// One end of a TCP connection, in a form that can be sent between nodes.
struct TcpEndpoint {
  IpAddress address{};
  uint16_t port = 0;

  /// Nothing unless `address` is an IP address.
  static std::optional<TcpEndpoint> from(const sockaddr* address);
  sockaddr_storage to_sockaddr() const;
  std::string to_string() const;
};

}  // namespace oneside
