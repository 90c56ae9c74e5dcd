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
    add(layout.describe(layout.parent_of(me)), layout.pes_under(me), std::move(parent),
        rendezvous.peer_timeout);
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
    add(layout.describe(child), layout.pes_under(child),
        {connect(ConnectPurpose::control), connect(ConnectPurpose::data)}, rendezvous.peer_timeout);
    const WaitPolicy::Wait wait = WaitPolicy{kChildTimeout}.begin();
    expect(layout.send(neighbours_.back().sockets.data, wait.deadline), neighbours_.back().name,
           wait);
  }
}

void NodeTree::add(std::string name, std::vector<int> pes, Pair sockets, Seconds peer_timeout) {
  keep_alive(sockets.control, peer_timeout);
  keep_alive(sockets.data, peer_timeout);
  neighbours_.push_back({std::move(name), std::move(pes), std::move(sockets)});
}

void NodeTree::allgather(std::span<std::byte> all, size_t bytes_each, const WaitPolicy& policy) {
  if (neighbours_.empty()) return;
  const WaitPolicy::Wait wait = policy.begin();
  const auto place_of = [&](int pe) { return all.subspan(pe * bytes_each, bytes_each); };
  const std::span children = std::span(neighbours_).subspan(n_parents_);
  for (const Neighbour& child : children) {
    std::vector<std::byte> packed(child.pes.size() * bytes_each);
    expect(child.sockets.data.receive(packed, wait.deadline), child.name, wait);
    for (size_t i = 0; i < child.pes.size(); ++i) {
      std::copy_n(packed.data() + i * bytes_each, bytes_each, place_of(child.pes[i]).begin());
    }
  }
  for (const Neighbour& parent : std::span(neighbours_).first(n_parents_)) {
    std::vector<std::byte> packed;
    for (const int pe : parent.pes) std::ranges::copy(place_of(pe), std::back_inserter(packed));
    const Socket& socket = parent.sockets.data;
    expect(socket.send(packed, wait.deadline) && socket.receive(all, wait.deadline), parent.name,
           wait);
  }
  for (const Neighbour& child : children) {
    expect(child.sockets.data.send(all, wait.deadline), child.name, wait);
  }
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
