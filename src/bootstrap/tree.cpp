#include "bootstrap/tree.hpp"

#include "bootstrap/node_discovery.hpp"
#include "bootstrap/tcp.hpp"

namespace oneside {
namespace {

/// For a child to accept its parent's connection. It reported to the root a moment ago.
constexpr Seconds kChildTimeout{8};

void expect(bool transferred, const std::string& neighbour, const WaitPolicy::Wait& wait) {
  if (transferred) return;
  wait.fail_if_over(neighbour);
  fail(Errc::peer_lost, "the connection to {} has broken", neighbour);
}

}  // namespace

NodeTree::NodeTree(const BootstrapInfo& info, const RendezvousConfig& rendezvous,
                   const JobLayout& layout, Pair parent) {
  const int me = layout.node_of[info.pe];
  if (me != layout.root) {
    add(layout.describe(layout.parent_of(me)), std::move(parent), rendezvous.peer_timeout);
    n_parents_ = 1;
  }
  for (const int child : layout.children_of(me)) {
    const TcpEndpoint& endpoint = layout.nodes[child].endpoint;
    const auto connect = [&](ConnectPurpose purpose) {
      const PeerInfo peer{info.pe, info.n_pes, 0, static_cast<int32_t>(purpose)};
      TcpConnectResult result =
          connect_tcp(info.credentials, {&endpoint, 1}, peer, Deadline::after(kChildTimeout));
      if (result.socket) return std::move(result.socket);
      fail(Errc::peer_lost,
           "cannot reach {} at {}; if that node is running, open its ports to the others, or "
           "choose another network with ONESIDE_SOCKET_INTERFACE",
           layout.describe(child), endpoint.to_string());
    };
    add(layout.describe(child), {connect(ConnectPurpose::control), connect(ConnectPurpose::data)},
        rendezvous.peer_timeout);
    const WaitPolicy::Wait wait = WaitPolicy{kChildTimeout}.begin();
    expect(layout.send(neighbours_.back().sockets.data, wait.deadline), neighbours_.back().name,
           wait);
  }
}

void NodeTree::add(std::string name, Pair sockets, Seconds peer_timeout) {
  keep_alive(sockets.control, peer_timeout);
  keep_alive(sockets.data, peer_timeout);
  neighbours_.push_back({std::move(name), std::move(sockets)});
}

void NodeTree::allreduce(std::vector<std::byte>& data, const Merge& merge,
                         const WaitPolicy& policy) {
  if (neighbours_.empty()) return;
  const WaitPolicy::Wait wait = policy.begin();
  const auto send = [&](const Neighbour& to) {
    expect(to.sockets.data.send_list(data, wait.deadline), to.name, wait);
  };
  const auto receive = [&](const Neighbour& from) {
    std::vector<std::byte> part;
    expect(from.sockets.data.receive_list(part, kMostExchangeBytes, wait.deadline), from.name,
           wait);
    return part;
  };
  const std::span children = std::span(neighbours_).subspan(n_parents_);
  for (const Neighbour& child : children) merge(data, receive(child));
  if (n_parents_ != 0) {
    send(neighbours_[0]);
    data = receive(neighbours_[0]);
  }
  for (const Neighbour& child : children) send(child);
}

void NodeTree::shut_down() const {
  for (const Neighbour& neighbour : neighbours_) neighbour.sockets.data.shut_down();
}

std::vector<Descriptor> NodeTree::take_control_connections() {
  std::vector<Descriptor> connections;
  connections.reserve(neighbours_.size());
  for (Neighbour& neighbour : neighbours_)
    connections.push_back(neighbour.sockets.control.release());
  return connections;
}

}  // namespace oneside
