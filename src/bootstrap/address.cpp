#include "bootstrap/address.hpp"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>

#include <algorithm>
#include <cstring>
#include <memory>
#include <sstream>

#include "platform/descriptor.hpp"
#include "platform/error.hpp"

namespace oneside {
namespace {

constexpr IpAddress kIpv4Form{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff};
constexpr size_t kIpv4At = 12;

/// Bridges and tunnels that container engines and hypervisors make.
constexpr std::string_view kVirtualInterfaces = "docker,br-,virbr,veth,cni,flannel,cali,tunl,kube-";

bool is_ipv4(const IpAddress& address) {
  return std::equal(address.begin(), address.begin() + kIpv4At, kIpv4Form.begin());
}

/// Such an address means nothing without an interface's number, which differs between nodes.
bool is_link_local(const IpAddress& address) {
  return address[0] == 0xfe && (address[1] & 0xc0) == 0x80;
}

}  // namespace

std::string format_address(const IpAddress& address) {
  char text[INET6_ADDRSTRLEN] = {};
  const bool short_form = is_ipv4(address);
  ::inet_ntop(short_form ? AF_INET : AF_INET6, &address[short_form ? kIpv4At : 0], text,
              sizeof text);
  return text;
}

std::vector<IpAddress> resolve(const std::string& host) {
  addrinfo wanted{};
  wanted.ai_socktype = SOCK_STREAM;
  addrinfo* first = nullptr;
  if (::getaddrinfo(host.c_str(), nullptr, &wanted, &first) != 0) return {};
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(first, ::freeaddrinfo);
  std::vector<IpAddress> addresses;
  for (const addrinfo* entry = first; entry != nullptr; entry = entry->ai_next) {
    if (const auto end = TcpEndpoint::from(entry->ai_addr)) addresses.push_back(end->address);
  }
  return addresses;
}

bool matches_interface(std::string_view choice, std::string_view name) {
  const bool avoid = choice.starts_with('^');
  if (avoid) choice.remove_prefix(1);
  const bool exact = choice.starts_with('=');
  if (exact) choice.remove_prefix(1);
  if (choice.empty()) return true;
  std::istringstream list{std::string(choice)};
  for (std::string entry; std::getline(list, entry, ',');) {
    if (!entry.empty() && (exact ? name == entry : name.starts_with(entry))) return !avoid;
  }
  return avoid;
}

std::vector<IpAddress> local_addresses(std::string_view choice) {
  ifaddrs* first = nullptr;
  // Some sandboxes refuse this, which matters only to a job that spans nodes.
  if (::getifaddrs(&first) != 0) return {};
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> owner(first, ::freeifaddrs);
  struct Candidate {
    bool loopback;
    bool is_virtual;
    IpAddress address;
  };
  std::vector<Candidate> candidates;
  for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
    const std::optional<TcpEndpoint> end = TcpEndpoint::from(entry->ifa_addr);
    if (!end || is_link_local(end->address) || (entry->ifa_flags & IFF_UP) == 0) continue;
    if (!matches_interface(choice, entry->ifa_name)) continue;
    candidates.push_back({(entry->ifa_flags & IFF_LOOPBACK) != 0,
                          matches_interface(kVirtualInterfaces, entry->ifa_name), end->address});
  }
  std::ranges::stable_sort(candidates, {}, [](const Candidate& candidate) {
    return std::tuple(candidate.loopback, candidate.is_virtual, !is_ipv4(candidate.address));
  });
  std::vector<IpAddress> addresses;
  for (const Candidate& candidate : candidates) {
    if (candidate.loopback == candidates[0].loopback) addresses.push_back(candidate.address);
  }
  return addresses;
}

bool is_loopback(const IpAddress& address) {
  return is_ipv4(address) ? address[kIpv4At] == IN_LOOPBACKNET
                          : std::memcmp(address.data(), &in6addr_loopback, address.size()) == 0;
}

std::optional<IpAddress> source_address_for(const IpAddress& there) {
  // Connecting a datagram socket only looks up the route.
  sockaddr_storage storage = TcpEndpoint{there, 1}.to_sockaddr();
  auto* const address = reinterpret_cast<sockaddr*>(&storage);
  socklen_t size = sizeof storage;
  const Descriptor socket(::socket(storage.ss_family, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  if (!socket || ::connect(socket.get(), address, size) != 0 ||
      ::getsockname(socket.get(), address, &size) != 0) {
    return std::nullopt;
  }
  return TcpEndpoint::from(address).value_or(TcpEndpoint{}).address;
}

std::string interface_with(const IpAddress& address) {
  ifaddrs* first = nullptr;
  if (::getifaddrs(&first) != 0) return "";
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> owner(first, ::freeifaddrs);
  for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
    const std::optional<TcpEndpoint> end = TcpEndpoint::from(entry->ifa_addr);
    // A second address may have a label, such as "eth0:1".
    if (end && end->address == address)
      return {entry->ifa_name, std::strcspn(entry->ifa_name, ":")};
  }
  return "";
}

std::optional<TcpEndpoint> TcpEndpoint::from(const sockaddr* address) {
  if (address == nullptr) return std::nullopt;
  TcpEndpoint end{kIpv4Form};
  if (sockaddr_in four{}; address->sa_family == AF_INET) {
    std::memcpy(&four, address, sizeof four);
    std::memcpy(&end.address[kIpv4At], &four.sin_addr, sizeof four.sin_addr);
    end.port = ntohs(four.sin_port);
  } else if (sockaddr_in6 six{}; address->sa_family == AF_INET6) {
    std::memcpy(&six, address, sizeof six);
    std::memcpy(end.address.data(), &six.sin6_addr, sizeof six.sin6_addr);
    end.port = ntohs(six.sin6_port);
  } else {
    return std::nullopt;
  }
  return end;
}

sockaddr_storage TcpEndpoint::to_sockaddr() const {
  sockaddr_storage storage{};
  if (is_ipv4(address)) {
    sockaddr_in four{AF_INET, htons(port), {}, {}};
    std::memcpy(&four.sin_addr, &address[kIpv4At], sizeof four.sin_addr);
    std::memcpy(&storage, &four, sizeof four);
  } else {
    sockaddr_in6 six{AF_INET6, htons(port), 0, {}, 0};
    std::memcpy(&six.sin6_addr, address.data(), sizeof six.sin6_addr);
    std::memcpy(&storage, &six, sizeof six);
  }
  return storage;
}

std::string TcpEndpoint::to_string() const {
  return fmt::format("{} port {}", format_address(address), port);
}

}  // namespace oneside
