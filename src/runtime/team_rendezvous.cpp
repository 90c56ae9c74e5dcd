#include "runtime/team_rendezvous.hpp"

#include <algorithm>
#include <utility>

#include "oneside/primitives/backoff.hpp"
#include "oneside/primitives/collective.hpp"
#include "platform/error.hpp"
#include "runtime/network.hpp"

namespace oneside {

void TeamRendezvous::connect(Network& network) {
  network_ = &network;
  network.share(network::Segment::teams, {slot_.local, kBytes});
}

template <class Word>
Word TeamRendezvous::update(const char* call, int pe, Word& word, AtomicOp op, Word operand) const {
  const Atomic atomic{op, sizeof word, operand};
  if (const Path& path = paths_[pe]; path.mapped)
    return apply(atomic, Symmetric{reinterpret_cast<char*>(&word), slot_.stride}.at(path.distance));
  return network_->atomic(call, atomic, network_->proxy().remote(pe, &word));
}

TeamRendezvous::Directory TeamRendezvous::directory_of(const char* call, int pe) const {
  Directory copy{};
  if (paths_[pe].mapped) {
    for (size_t i = 0; i < copy.size(); ++i) copy[i] = update(call, pe, own().directory[i]);
    return copy;
  }
  network_->perform(call, [&](network::Operations& operations, const network::Done& done) {
    operations.get(network::Location::on_host(copy.data()),
                   network_->proxy().remote(pe, &own().directory), sizeof copy, done);
  });
  return copy;
}

int TeamRendezvous::home_of(int rank) const {
  return static_cast<int>(digest_of(own().request.id, rank) % paths_.n_pes());
}

void TeamRendezvous::post(const char* call) {
  const int home = home_of(static_cast<int>(own().request.rank));
  for (uint32_t& entry : own().directory) {
    if (update<uint32_t>(call, home, entry, AtomicOp::compare_swap, paths_.my_pe() + 1) != 0)
      continue;
    entry_ = &entry;
    return;
  }
  fail(Errc::invalid_argument, "too many PEs claim rank {}; give each member its own",
       own().request.rank);
}

std::vector<int> TeamRendezvous::enter(const char* call, uint64_t id, int size, int rank) {
  const int n_pes = paths_.n_pes();
  if (size < 1 || size > n_pes || rank < 0 || rank >= size) {
    fail(Errc::invalid_argument, "there is no rank {} of {} in a job of {} PEs", rank, size, n_pes);
  }
  leave(call);  // The last request is still there if it failed.
  JoinRequest& mine = own().request;
  store(mine.id, id);
  store<uint32_t>(mine.rank, rank);
  store<uint32_t>(mine.size, size);
  post(call);

  std::vector<int> pes(size, -1);
  const auto consider = [&](int pe) {
    // Reading the id on both sides tells this request from the PE's last and its next.
    if (update(call, pe, mine.id) != id) return;
    const auto their_size = static_cast<int>(update(call, pe, mine.size));
    const auto their_rank = static_cast<int>(update(call, pe, mine.rank));
    if (their_size == 0 || update(call, pe, mine.id) != id) return;
    if (their_size != size || (pes[their_rank] != -1 && pes[their_rank] != pe)) {
      // The request stays, so that the others see the contradiction too.
      fail(Errc::invalid_argument,
           "PE {} claims rank {} of {}, which clashes with another member's claim; give all "
           "members one size and each its own rank",
           pe, their_rank, their_size);
    }
    pes[their_rank] = pe;
  };
  for (Backoff backoff;;) {
    for (int member = 0; member < size; ++member) {
      for (const uint32_t entry : directory_of(call, home_of(member))) {
        if (entry != 0 && entry <= static_cast<uint32_t>(n_pes))
          consider(static_cast<int>(entry) - 1);
      }
    }
    const auto present = static_cast<uint64_t>(size - std::ranges::count(pes, -1));
    if (present == pes.size()) return pes;
    const Collective split{CollectiveKind::split};
    backoff.again({&mine, pes.size(), 0, split.code(), WaitKind::collective, call}, present);
  }
}

void TeamRendezvous::leave(const char* call) {
  store(own().request.size, uint32_t{0});
  if (entry_ == nullptr) return;
  update(call, home_of(static_cast<int>(own().request.rank)), *std::exchange(entry_, nullptr),
         AtomicOp::swap);
}

}  // namespace oneside
