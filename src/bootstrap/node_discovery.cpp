#include "bootstrap/node_discovery.hpp"

namespace oneside {

using namespace std::chrono_literals;

bool NodeReport::send(const Socket& socket) const {
  const Deadline deadline = Deadline::after(kReplyTimeout);
  return socket.send(bytes_of(head), deadline) && socket.send_list(pes, deadline) &&
         send_status(socket, failure);
}

bool NodeReport::receive(const Socket& socket) {
  const Deadline deadline = Deadline::after(kReplyTimeout);
  return socket.receive(writable_bytes_of(head), deadline) &&
         socket.receive_list(pes, kMaxPes, deadline) && receive_status(socket, failure, deadline) &&
         !pes.empty();
}

std::vector<IpAddress> chosen_addresses(const RendezvousConfig& rendezvous) {
  std::vector<IpAddress> addresses = local_addresses(rendezvous.interfaces);
  if (addresses.empty()) {
    fail(Errc::invalid_argument,
         "{} has no network interface that is up, has an address and fits "
         "ONESIDE_SOCKET_INTERFACE='{}'; name one that `ip address` lists",
         rendezvous.here.name(), rendezvous.interfaces);
  }
  return addresses;
}

std::array<uint16_t, 3> ports_of(const JobCredentials& credentials) {
  // Kubernetes takes those from 30000 for its services.
  constexpr int first = 20000;
  constexpr int count = 9000;
  std::array<uint16_t, 3> ports{};
  for (size_t i = 0; i < ports.size(); ++i) {
    ports[i] = first + (credentials.name[2 * i] << 8 | credentials.name[2 * i + 1]) % count;
  }
  return ports;
}

Seconds report_interval(int n_pes) { return std::max<Seconds>(100ms, n_pes * 500us); }

}  // namespace oneside
