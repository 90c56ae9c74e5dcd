#include "bootstrap/bootstrap.hpp"

#include "bootstrap/status.hpp"

namespace oneside {
namespace {

RendezvousResult check_and_rendezvous(const BootstrapInfo& info, Seconds timeout) {
  if (info.n_pes < 1 || info.n_pes > kMaxPes) {
    fail(Errc::invalid_argument, "{} gives the job {} PEs; start from 1 to {}", info.origin,
         info.n_pes, kMaxPes);
  }
  if (info.pe < 0 || info.pe >= info.n_pes) {
    fail(Errc::invalid_argument, "{} gives this PE rank {}; in a job of {}, use 0 to {}",
         info.origin, info.pe, info.n_pes, info.n_pes - 1);
  }
  // A file from every PE, and on a local leader a socket to each.
  make_room_for_files((info.pe == 0 || info.rendezvous ? 2 : 1) * static_cast<size_t>(info.n_pes));
  return run_rendezvous(info, timeout);
}

}  // namespace

Bootstrap::Bootstrap(const BootstrapInfo& info, Seconds timeout)
    : pe_(info.pe),
      n_pes_(info.n_pes),
      timeout_(timeout),
      rendezvous_(check_and_rendezvous(info, timeout)) {
  // The others wait longer than their leader, so that it can say who is missing.
  if (timeout.count() > 0)
    set_wait_policy({timeout + (node().is_leader() ? 1 : 2) * kReplyTimeout});
  key_ = allgather(JobCredentials::random().key).front();
}

void Bootstrap::set_wait_policy(WaitPolicy policy) {
  policy_ = std::move(policy);
  node().set_wait_policy(policy_);
  island().set_wait_policy(policy_);
}

void Bootstrap::narrow_island(std::span<const int> pes) {
  LocalGroup& whole = island();
  if (std::ssize(pes) == whole.size()) return;
  const JobCredentials credentials =
      whole.allgather(JobCredentials::random())[whole.rank_of(pes.front())];
  const auto rank = static_cast<int>(std::ranges::find(pes, pe_) - pes.begin());
  island_ = run_rendezvous({rank, static_cast<int>(pes.size()), credentials, 0, ""}, timeout_).node;
  island_->renumber(pes);
  island_->set_wait_policy(policy_);
}

void Bootstrap::allgather_bytes(std::span<const std::byte> mine, std::span<std::byte> all) {
  LocalGroup& group = node();
  if (n_nodes() == 1) return group.allgather_bytes(mine, all);
  try {
    std::vector<std::byte> ours(group.is_leader() ? group.size() * mine.size() : 0);
    group.gather_bytes(mine, ours);
    for (int rank = 0; group.is_leader() && rank < group.size(); ++rank) {
      std::copy_n(ours.data() + rank * mine.size(), mine.size(),
                  all.data() + group.pes()[rank] * mine.size());
    }
    rendezvous_.tree.allgather(all, mine.size(), policy_);
    group.broadcast_bytes(all);
  } catch (const Error&) {
    group.shut_down();
    rendezvous_.tree.shut_down();
    throw;
  }
}

std::vector<Bootstrap::ControlConnection> Bootstrap::share_control_connections() {
  const int me = node_of(pe_);
  std::vector<int> neighbours = layout().children_of(me);
  if (me != layout().root) neighbours.insert(neighbours.begin(), layout().parent_of(me));
  std::vector<Descriptor> copies = rendezvous_.tree.take_control_connections();
  copies.resize(neighbours.size());
  node().broadcast_files(copies);
  std::vector<ControlConnection> connections;
  connections.reserve(neighbours.size());
  for (size_t i = 0; i < neighbours.size(); ++i) {
    connections.push_back({neighbours[i], Socket::share(std::move(copies[i]))});
  }
  return connections;
}

std::vector<std::vector<std::byte>> Bootstrap::allgather_blobs(std::span<const std::byte> mine) {
  const std::vector<size_t> sizes = allgather(mine.size());
  std::vector<std::byte> padded(mine.begin(), mine.end());
  padded.resize(std::ranges::max(sizes));
  std::vector<std::byte> all(padded.size() * n_pes_);
  allgather_bytes(padded, all);
  std::vector<std::vector<std::byte>> blobs;
  for (int pe = 0; pe < n_pes_; ++pe) {
    const std::span blob = std::span(all).subspan(pe * padded.size(), sizes[pe]);
    blobs.emplace_back(blob.begin(), blob.end());
  }
  return blobs;
}

}  // namespace oneside
