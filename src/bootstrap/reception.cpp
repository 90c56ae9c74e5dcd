#include "bootstrap/reception.hpp"

namespace oneside {

void fail_for_lost(int pe) { fail(Errc::peer_lost, "PE {} ended during init", pe); }

void fail_for_departed(int pe, int n_pes) {
  fail(Errc::peer_lost, "PE {} of {} did not call init and has exited; every PE must call it", pe,
       n_pes);
}

Gathered Reception::host(Doorway doorway, Deadline deadline) && {
  Census::Result result;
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
    if (pe != ticket_.pe && !guests_[pe].receive(writable_bytes_of(word), wait.deadline)) {
      wait.fail_if_over(fmt::format("PE {}", pe));
    }
    sockets.push_back(std::move(guests_[pe]));
  }
  return {std::move(result.layout), Circle(here_, ticket_.pe, ticket_.pe, std::move(sockets)),
          std::move(result.tree)};
}

Census::Result Reception::seat_everyone(Doorway&& open, Deadline deadline) {
  Doorway doorway = std::move(open);
  // A stand-in for PE 0 hears out the roll call, however impatient its guests are.
  const bool stand_in = ticket_.pe != 0 && !ticket_.rendezvous;
  while (std::ssize(here_) < ticket_.n_pes) {
    if (census() != nullptr) {
      if (auto result = census_->advance(here_)) return std::move(*result);
    }
    if (deadline.passed()) fail_for_the_missing();
    std::vector<pollfd> events;
    for (const int pe : here_) {
      if (!stand_in) events.push_back({guests_[pe].get(), POLLIN, 0});
    }
    const size_t guests = events.size();
    doorway.watch(events);
    const Deadline next_turn = census_ ? census_->watch(events) : held_back_until_;
    if (const auto gone = departures_.wait(events, deadline.or_sooner(next_turn))) {
      guests_.at(*gone) ? fail_for_lost(*gone) : fail_for_departed(*gone, ticket_.n_pes);
    }
    for (const pollfd& event : std::span(events).first(guests)) {
      if (event.revents != 0) fail_for_restless(event.fd);
    }
    for (Visitor& visitor : doorway.admit()) seat(std::move(visitor));
  }
  return {JobLayout::of_one_machine(ticket_.n_pes), {}};
}

Census* Reception::census() {
  if (!ticket_.rendezvous || !held_back_until_.passed()) return nullptr;
  const Rendezvous& rendezvous = *ticket_.rendezvous;
  const bool root = rendezvous.root_id ? *rendezvous.root_id == rendezvous.here.id : here_[0] == 0;
  if (!census_ || root != is_root_) {
    census_ = (root ? Census::as_root : Census::as_branch)(ticket_, rendezvous, timeout_);
  }
  is_root_ = root;
  return census_.get();
}

void Reception::seat(Visitor visitor) {
  const Introduction& who = visitor.who;
  const Error other_count = counts_differ(ticket_.pe, ticket_.n_pes, who.pe, who.n_pes);
  visitor.socket.send(bytes_of(ticket_.pe), Deadline::after(kAnswer));
  if (who.pe < 0 || who.pe >= ticket_.n_pes) {
    send_outcome(visitor.socket, other_count);
  } else if (std::ranges::binary_search(here_, who.pe)) {
    send_outcome(visitor.socket, rank_taken(who.pe));
    throw rank_taken(who.pe);
  } else {
    guests_[who.pe] = std::move(visitor.socket);
    here_.insert(std::ranges::upper_bound(here_, who.pe), who.pe);
    if (who.n_pes != ticket_.n_pes) throw Error(other_count);
  }
}

/// A seated guest has run out of time, or has ended.
void Reception::fail_for_restless(int socket) {
  const auto guest = std::ranges::find(guests_, socket, &Socket::get);
  if (char word = 0; guest->receive(writable_bytes_of(word))) fail_for_the_missing();
  fail_for_lost(static_cast<int>(guest - guests_.begin()));
}

void Reception::fail_for_the_missing() {
  if (census_) throw census_->call_roll(here_);
  std::vector<int> missing;
  for (int pe = 0; pe < ticket_.n_pes; ++pe) {
    if (pe != ticket_.pe && !guests_[pe]) missing.push_back(pe);
  }
  throw not_come(missing, ticket_.n_pes, timeout_, ", on this machine");
}

}  // namespace oneside
