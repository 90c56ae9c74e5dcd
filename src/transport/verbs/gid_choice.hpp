#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace oneside::network {

/// On RoCE it is an IPv6 address, or an IPv4 one behind ::ffff.
using Gid = std::array<uint8_t, 16>;

bool is_ipv4(const Gid& gid);
std::string as_ip_address(const Gid& gid);
/// The addresses of this network namespace.
std::vector<Gid> own_ip_addresses();

/// An entry in use of a RoCE port's table.
struct GidEntry {
  int index;
  Gid gid;
  bool is_v2;
};

/// The likeliest to reach other nodes, of a table that is not empty. In this order, it prefers
/// RoCE v2, an address that routers forward, one of `own` (a container may also see its
/// neighbours'), the family that is asked for, and the lowest index.
GidEntry best_gid(std::span<const GidEntry> table, std::span<const Gid> own, bool prefer_ipv6);

}  // namespace oneside::network
