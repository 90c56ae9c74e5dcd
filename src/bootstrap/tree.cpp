#include "bootstrap/tree.hpp"

#include "bootstrap/node_discovery.hpp"
#include "bootstrap/tcp.hpp"

namespace oneside {
namespace {

/// For a child to take its parent's call. It has said a moment ago that it is there.
constexpr Seconds kCallTime{8};

void expect(bool transferred, const std::string& neighbour, const WaitPolicy::Wait& wait) {
  if (transferred) return;
  wait.fail_if_over(neighbour);
  fail(Errc::peer_lost, "the connection to {} has broken", neighbour);
}

}  // namespace

NodeTree::NodeTree(const BootstrapInfo& bootstrap_info, const RendezvousConfig& rendezvous,
                   const JobLayout& layout, Pair parent) {
  const int me = layout.node_of[bootstrap_info.pe];
  if (me != layout.root) {
    add(layout.describe(layout.parent_of(me)), layout.pes_under(me), std::move(parent),
        rendezvous.patience);
    n_parents_ = 1;
  }
  for (const int child : layout.children_of(me)) {
    const TcpEnd& door = layout.sites[child].door;
    const auto call = [&](Reason reason) {
      const PeerInfo who{bootstrap_info.pe, bootstrap_info.n_pes, 0, static_cast<int32_t>(reason)};
      Dialled answered = dial(bootstrap_info.token, {&door, 1}, who, Deadline::after(kCallTime));
      if (answered.socket) return std::move(answered.socket);
      fail(Errc::peer_lost,
           "cannot reach {} at {}; if that node is running, open its ports to the others, or "
           "choose another network with ONESIDE_SOCKET_INTERFACE",
           layout.describe(child), door.spelling());
    };
    add(layout.describe(child), layout.pes_under(child),
        {call(Reason::watch), call(Reason::exchange)}, rendezvous.patience);
    const WaitPolicy::Wait wait = WaitPolicy{kCallTime}.begin();
    expect(layout.send(neighbours_.back().sockets.exchanges, wait.deadline),
           neighbours_.back().name, wait);
  }
}

void NodeTree::add(std::string name, std::vector<int> pes, Pair sockets, Seconds patience) {
  keep_alive(sockets.line, patience);
  keep_alive(sockets.exchanges, patience);
  neighbours_.push_back({std::move(name), std::move(pes), std::move(sockets)});
}

void NodeTree::allgather(std::span<std::byte> all, size_t bytes_each, const WaitPolicy& policy) {
  if (neighbours_.empty()) return;
  const WaitPolicy::Wait wait = policy.begin();
  const auto place_of = [&](int pe) { return all.subspan(pe * bytes_each, bytes_each); };
  const std::span children = std::span(neighbours_).subspan(n_parents_);
  for (const Neighbour& child : children) {
    std::vector<std::byte> packed(child.pes.size() * bytes_each);
    expect(child.sockets.exchanges.receive(packed, wait.deadline), child.name, wait);
    for (size_t i = 0; i < child.pes.size(); ++i) {
      std::copy_n(packed.data() + i * bytes_each, bytes_each, place_of(child.pes[i]).begin());
    }
  }
  for (const Neighbour& parent : std::span(neighbours_).first(n_parents_)) {
    std::vector<std::byte> packed;
    for (const int pe : parent.pes) std::ranges::copy(place_of(pe), std::back_inserter(packed));
    const Socket& socket = parent.sockets.exchanges;
    expect(socket.send(packed, wait.deadline) && socket.receive(all, wait.deadline), parent.name,
           wait);
  }
  for (const Neighbour& child : children) {
    expect(child.sockets.exchanges.send(all, wait.deadline), child.name, wait);
  }
}

void NodeTree::hang_up() const {
  for (const Neighbour& neighbour : neighbours_) neighbour.sockets.exchanges.hang_up();
}

std::vector<Descriptor> NodeTree::take_lines() {
  std::vector<Descriptor> lines;
  for (Neighbour& neighbour : neighbours_) lines.push_back(neighbour.sockets.line.release());
  return lines;
}

}  // namespace oneside
