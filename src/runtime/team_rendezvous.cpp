#include "runtime/team_rendezvous.hpp"

#include <algorithm>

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
Word TeamRendezvous::read(const char* call, int pe, Word JoinRequest::*field) const {
  if (const Path& path = paths_[pe]; path.mapped)
    return load(reinterpret_cast<JoinRequest*>(slot_.at(path.distance))->*field);
  return network_->atomic(call, {AtomicOp::fetch, sizeof(Word)},
                          network_->proxy().remote(pe, &(own().*field)));
}

std::vector<int> TeamRendezvous::enter(const char* call, uint64_t id, int size, int rank) {
  const int n_pes = paths_.n_pes();
  if (size < 1 || size > n_pes || rank < 0 || rank >= size) {
    fail(Errc::invalid_argument, "there is no rank {} of {} in a job of {} PEs", rank, size, n_pes);
  }
  JoinRequest& mine = own();
  store(mine.id, id);
  store<uint32_t>(mine.rank, rank);
  store<uint32_t>(mine.size, size);

  std::vector<int> pes(size, -1);
  for (Backoff backoff;;) {
    for (int pe = 0; pe < n_pes; ++pe) {
      // Reading the id on both sides tells this request from the PE's last and its next.
      if (read(call, pe, &JoinRequest::id) != id) continue;
      const int their_size = read(call, pe, &JoinRequest::size);
      const int their_rank = read(call, pe, &JoinRequest::rank);
      if (their_size == 0 || read(call, pe, &JoinRequest::id) != id) continue;
      if (their_size != size || (pes[their_rank] != -1 && pes[their_rank] != pe)) {
        // The request stays, so that the others see the contradiction too.
        fail(Errc::invalid_argument,
             "PE {} claims rank {} of {}, which clashes with another member's claim; give all "
             "members one size and each its own rank",
             pe, their_rank, their_size);
      }
      pes[their_rank] = pe;
    }
    const auto present = static_cast<uint64_t>(size - std::ranges::count(pes, -1));
    if (present == pes.size()) return pes;
    const Collective split{CollectiveKind::split};
    backoff.again({&mine, pes.size(), 0, split.code(), WaitKind::collective, call}, present);
  }
}

void TeamRendezvous::leave() { store(own().size, uint32_t{0}); }

}  // namespace oneside
