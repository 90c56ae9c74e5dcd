#include "bootstrap/local_rendezvous_server.hpp"

namespace oneside {

void fail_for_lost(int pe) { fail(Errc::peer_lost, "PE {} ended during init", pe); }

void fail_for_departed(int pe, int n_pes) {
  fail(Errc::peer_lost, "PE {} of {} did not call init and has exited; every PE must call it", pe,
       n_pes);
}

Gathered LocalRendezvousServer::host(AuthListener doorway, Deadline deadline) && {
  NodeDiscovery::Result result;
  try {
    result = seat_everyone(std::move(doorway), deadline);
  } catch (const Error& error) {
    for (const Socket& guest : guests_) send_outcome(guest, error);
    if (census_) census_->pass_on(error);
    throw;
  }
  census_.reset();
  const WaitPolicy::Wait wait =
      WaitPolicy{timeout_.count() > 0 ? timeout_ + kAnswer : timeout_}.begin();
  for (const Socket& guest : guests_) {
    if (send_outcome(guest, {})) result.layout.send(guest, wait.deadline);
  }
  std::vector<Socket> sockets;
  for (const int pe : here_) {
    char word = 0;
    if (pe != bootstrap_info_.pe && !guests_[pe].receive(writable_bytes_of(word), wait.deadline)) {
      wait.fail_if_over(fmt::format("PE {}", pe));
    }
    sockets.push_back(std::move(guests_[pe]));
  }
  return {std::move(result.layout),
          LocalGroup(here_, bootstrap_info_.pe, bootstrap_info_.pe, std::move(sockets)),
          std::move(result.tree)};
}

NodeDiscovery::Result LocalRendezvousServer::seat_everyone(AuthListener&& open, Deadline deadline) {
  AuthListener doorway = std::move(open);
  // A mock for PE 0 hears out the roll call, however impatient its guests are.
  const bool mock = bootstrap_info_.pe != 0 && !bootstrap_info_.rendezvous;
  while (std::ssize(here_) < bootstrap_info_.n_pes) {
    if (census() != nullptr) {
      if (auto result = census_->advance(here_)) return std::move(*result);
    }
    if (deadline.passed()) fail_for_the_missing();
    std::vector<pollfd> events;
    for (const int pe : here_) {
      if (!mock) events.push_back({guests_[pe].get(), POLLIN, 0});
    }
    const size_t guests = events.size();
    doorway.watch(events);
    const Deadline next_turn = census_ ? census_->watch(events) : held_back_until_;
    if (const auto gone = departures_.wait(events, deadline.or_sooner(next_turn))) {
      guests_.at(*gone) ? fail_for_lost(*gone) : fail_for_departed(*gone, bootstrap_info_.n_pes);
    }
    for (const pollfd& event : std::span(events).first(guests)) {
      if (event.revents != 0) fail_for_restless(event.fd);
    }
    for (Connection& visitor : doorway.admit()) seat(std::move(visitor));
  }
  return {JobLayout::of_one_node(bootstrap_info_.n_pes), {}};
}

NodeDiscovery* LocalRendezvousServer::census() {
  if (!bootstrap_info_.rendezvous || !held_back_until_.passed()) return nullptr;
  const RendezvousConfig& rendezvous = *bootstrap_info_.rendezvous;
  const bool root = rendezvous.root_id ? *rendezvous.root_id == rendezvous.here.id : here_[0] == 0;
  if (!census_ || root != is_root_) {
    census_ = (root ? NodeDiscovery::as_root : NodeDiscovery::as_branch)(bootstrap_info_,
                                                                         rendezvous, timeout_);
  }
  is_root_ = root;
  return census_.get();
}

void LocalRendezvousServer::seat(Connection visitor) {
  const PeerInfo& who = visitor.who;
  const Error other_count =
      counts_differ(bootstrap_info_.pe, bootstrap_info_.n_pes, who.pe, who.n_pes);
  visitor.socket.send(bytes_of(bootstrap_info_.pe), Deadline::after(kAnswer));
  if (who.pe < 0 || who.pe >= bootstrap_info_.n_pes) {
    send_outcome(visitor.socket, other_count);
  } else if (std::ranges::binary_search(here_, who.pe)) {
    send_outcome(visitor.socket, rank_taken(who.pe));
    throw rank_taken(who.pe);
  } else {
    guests_[who.pe] = std::move(visitor.socket);
    here_.insert(std::ranges::upper_bound(here_, who.pe), who.pe);
    if (who.n_pes != bootstrap_info_.n_pes) throw Error(other_count);
  }
}

/// A seated guest has run out of time, or has ended.
void LocalRendezvousServer::fail_for_restless(int socket) {
  const auto guest = std::ranges::find(guests_, socket, &Socket::get);
  if (char word = 0; guest->receive(writable_bytes_of(word))) fail_for_the_missing();
  fail_for_lost(static_cast<int>(guest - guests_.begin()));
}

void LocalRendezvousServer::fail_for_the_missing() {
  if (census_) throw census_->call_roll(here_);
  std::vector<int> missing;
  for (int pe = 0; pe < bootstrap_info_.n_pes; ++pe) {
    if (pe != bootstrap_info_.pe && !guests_[pe]) missing.push_back(pe);
  }
  throw not_come(missing, bootstrap_info_.n_pes, timeout_, ", on this node");
}

}  // namespace oneside
