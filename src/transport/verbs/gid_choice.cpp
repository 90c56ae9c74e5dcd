#include "transport/verbs/gid_choice.hpp"

#include <arpa/inet.h>
#include <ifaddrs.h>

#include <algorithm>
#include <cstring>
#include <memory>
#include <tuple>

namespace oneside::network {
namespace {

constexpr Gid kMappedIpv4 = {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff};
constexpr size_t kIpv4At = 12;

bool is_link_local(const Gid& gid) {
  return is_ipv4(gid) ? gid[kIpv4At] == 169 && gid[kIpv4At + 1] == 254
                      : gid[0] == 0xfe && (gid[1] & 0xc0) == 0x80;
}

}  // namespace

bool is_ipv4(const Gid& gid) { return std::memcmp(gid.data(), kMappedIpv4.data(), kIpv4At) == 0; }

std::string as_ip_address(const Gid& gid) {
  std::array<char, INET6_ADDRSTRLEN> text{};
  ::inet_ntop(is_ipv4(gid) ? AF_INET : AF_INET6, &gid[is_ipv4(gid) ? kIpv4At : 0], text.data(),
              text.size());
  return text.data();
}

std::vector<Gid> own_ip_addresses() {
  std::vector<Gid> addresses;
  ifaddrs* first = nullptr;
  if (::getifaddrs(&first) != 0) return addresses;
  const std::shared_ptr<ifaddrs> list(first, ::freeifaddrs);
  for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
    const sockaddr* const address = entry->ifa_addr;
    if (address == nullptr) continue;
    if (address->sa_family == AF_INET) {
      std::memcpy(&addresses.emplace_back(kMappedIpv4)[kIpv4At],
                  &reinterpret_cast<const sockaddr_in*>(address)->sin_addr, sizeof(in_addr));
    } else if (address->sa_family == AF_INET6) {
      std::memcpy(addresses.emplace_back().data(),
                  &reinterpret_cast<const sockaddr_in6*>(address)->sin6_addr, sizeof(in6_addr));
    }
  }
  return addresses;
}

GidEntry best_gid(std::span<const GidEntry> table, std::span<const Gid> own, bool prefer_ipv6) {
  return std::ranges::max(table, {}, [&](const GidEntry& entry) {
    return std::tuple(entry.is_v2, !is_link_local(entry.gid),
                      std::ranges::count(own, entry.gid) != 0, is_ipv4(entry.gid) != prefer_ipv6,
                      -entry.index);
  });
}

}  // namespace oneside::network
