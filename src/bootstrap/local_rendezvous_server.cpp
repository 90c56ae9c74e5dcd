#include "bootstrap/local_rendezvous_server.hpp"

namespace oneside {

void fail_for_lost(int pe) { fail(Errc::peer_lost, "PE {} ended during init", pe); }

void fail_for_exited(int pe, int n_pes) {
  fail(Errc::peer_lost, "PE {} of {} did not call init and has exited; every PE must call it", pe,
       n_pes);
}

RendezvousResult LocalRendezvousServer::serve(AuthListener listener, Deadline deadline) && {
  NodeDiscovery::Result result;
  try {
    result = accept_all(std::move(listener), deadline);
  } catch (const Error& error) {
    for (const Socket& client : clients_) send_status(client, error);
    if (discovery_) discovery_->propagate(error);
    throw;
  }
  discovery_.reset();
  const WaitPolicy::Wait wait =
      WaitPolicy{timeout_.count() > 0 ? timeout_ + kReplyTimeout : timeout_}.begin();
  for (const Socket& client : clients_) {
    if (send_status(client, {})) result.layout.send(client, wait.deadline);
  }
  std::vector<Socket> sockets;
  for (const int pe : here_) {
    char word = 0;
    if (pe != info_.pe && !clients_[pe].receive(writable_bytes_of(word), wait.deadline)) {
      wait.fail_if_over(fmt::format("PE {}", pe));
    }
    sockets.push_back(std::move(clients_[pe]));
  }
  return {std::move(result.layout), LocalGroup(here_, info_.pe, info_.pe, std::move(sockets)),
          std::move(result.tree)};
}

NodeDiscovery::Result LocalRendezvousServer::accept_all(AuthListener&& open, Deadline deadline) {
  AuthListener listener = std::move(open);
  // A PE that leads in place of a missing PE 0 waits out its deadline, even if clients time out.
  const bool substitute = info_.pe != 0 && !info_.rendezvous;
  while (std::ssize(here_) < info_.n_pes) {
    if (discovery() != nullptr) {
      if (auto result = discovery_->advance(here_)) return std::move(*result);
    }
    if (deadline.passed()) fail_for_missing();
    std::vector<pollfd> events;
    for (const int pe : here_) {
      if (!substitute) events.push_back({clients_[pe].get(), POLLIN, 0});
    }
    const size_t n_clients = events.size();
    listener.watch(events);
    const Deadline next_turn = discovery_ ? discovery_->watch(events) : network_start_;
    if (const auto gone = exit_monitor_.wait(events, deadline.or_sooner(next_turn))) {
      clients_.at(*gone) ? fail_for_lost(*gone) : fail_for_exited(*gone, info_.n_pes);
    }
    for (const pollfd& event : std::span(events).first(n_clients)) {
      if (event.revents != 0) fail_for_client(event.fd);
    }
    for (Connection& client : listener.accept_ready()) add_client(std::move(client));
  }
  return {JobLayout::of_one_node(info_.n_pes), {}};
}

NodeDiscovery* LocalRendezvousServer::discovery() {
  if (!info_.rendezvous || !network_start_.passed()) return nullptr;
  const RendezvousConfig& rendezvous = *info_.rendezvous;
  const bool root = rendezvous.root_id ? *rendezvous.root_id == rendezvous.here.id : here_[0] == 0;
  if (!discovery_ || root != is_root_) {
    discovery_ = (root ? NodeDiscovery::make_server : NodeDiscovery::make_client)(info_, rendezvous,
                                                                                  timeout_);
  }
  is_root_ = root;
  return discovery_.get();
}

void LocalRendezvousServer::add_client(Connection client) {
  const PeerInfo& peer = client.peer;
  const Error other_count = counts_differ(info_.pe, info_.n_pes, peer.pe, peer.n_pes);
  client.socket.send(bytes_of(info_.pe), Deadline::after(kReplyTimeout));
  if (peer.pe < 0 || peer.pe >= info_.n_pes) {
    send_status(client.socket, other_count);
  } else if (std::ranges::binary_search(here_, peer.pe)) {
    send_status(client.socket, rank_taken(peer.pe));
    throw rank_taken(peer.pe);
  } else {
    clients_[peer.pe] = std::move(client.socket);
    here_.insert(std::ranges::upper_bound(here_, peer.pe), peer.pe);
    if (peer.n_pes != info_.n_pes) throw Error(other_count);
  }
}

/// A connected client has timed out or exited.
void LocalRendezvousServer::fail_for_client(int socket) {
  const auto client = std::ranges::find(clients_, socket, &Socket::get);
  if (char word = 0; client->receive(writable_bytes_of(word))) fail_for_missing();
  fail_for_lost(static_cast<int>(client - clients_.begin()));
}

void LocalRendezvousServer::fail_for_missing() {
  if (discovery_) throw discovery_->timeout_error(here_);
  std::vector<int> missing;
  for (int pe = 0; pe < info_.n_pes; ++pe) {
    if (pe != info_.pe && !clients_[pe]) missing.push_back(pe);
  }
  throw missing_pes(missing, info_.n_pes, timeout_, ", on this node");
}

}  // namespace oneside
