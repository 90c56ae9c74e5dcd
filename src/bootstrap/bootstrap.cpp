#include "bootstrap/bootstrap.hpp"

#include "bootstrap/status.hpp"
#include "platform/log.hpp"

namespace oneside {
namespace {

Gathered check_and_gather(const BootstrapInfo& bootstrap_info, Seconds timeout) {
  if (bootstrap_info.n_pes < 1 || bootstrap_info.n_pes > kMaxPes) {
    fail(Errc::invalid_argument, "{} gives the job {} PEs; start from 1 to {}",
         bootstrap_info.origin, bootstrap_info.n_pes, kMaxPes);
  }
  if (bootstrap_info.pe < 0 || bootstrap_info.pe >= bootstrap_info.n_pes) {
    fail(Errc::invalid_argument, "{} gives this PE rank {}; in a job of {}, use 0 to {}",
         bootstrap_info.origin, bootstrap_info.pe, bootstrap_info.n_pes, bootstrap_info.n_pes - 1);
  }
  // A file from every PE, and on a host a socket to each.
  make_room_for_files((bootstrap_info.pe == 0 || bootstrap_info.rendezvous ? 2 : 1) *
                      static_cast<size_t>(bootstrap_info.n_pes));
  return gather(bootstrap_info, timeout);
}

void advise_on_placement(const JobLayout& layout) {
  // Nodes are numbered by their first PEs, so the numbers only rise if each has one run.
  if (std::ranges::is_sorted(layout.node_of)) return;
  say("the PEs of a node are not consecutive, so some reach each other through the network; "
      "for speed, place them in blocks (mpirun --map-by slot, srun --distribution=block)");
}

}  // namespace

Bootstrap::Bootstrap(const BootstrapInfo& bootstrap_info, Seconds timeout, int island_size)
    : pe_(bootstrap_info.pe),
      n_pes_(bootstrap_info.n_pes),
      gathered_(check_and_gather(bootstrap_info, timeout)) {
  // Those who wait for a hub give it time to say whom it waits for.
  if (timeout.count() > 0) set_wait_policy({timeout + (node().is_hub() ? 1 : 2) * kAnswer});
  struct Wish {
    JobKey key;
    int island_size;
  };
  const std::vector<Wish> wishes =
      allgather(Wish{JobCredentials::random().key, island_size > 0 ? island_size : n_pes_});
  key_ = wishes[0].key;
  form_islands(std::ranges::min(wishes, {}, &Wish::island_size).island_size, timeout);
}

void Bootstrap::set_wait_policy(WaitPolicy policy) {
  policy_ = std::move(policy);
  node().set_wait_policy(policy_);
  island().set_wait_policy(policy_);
}

void Bootstrap::form_islands(int island_size, Seconds timeout) {
  islands_.push_back(0);
  for (int pe = 1; pe < n_pes_; ++pe) {
    const bool cut = node_of(pe) != node_of(pe - 1) || pe % island_size == 0;
    islands_.push_back(islands_.back() + (cut ? 1 : 0));
  }
  if (pe_ == 0 && island_size > 1) advise_on_placement(layout());
  const std::span<const int> neighbours = node().pes();
  if (islands_[neighbours.front()] == islands_[neighbours.back()]) return;
  const auto [begin, end] = std::equal_range(islands_.begin(), islands_.end(), islands_[pe_]);
  const int first = static_cast<int>(begin - islands_.begin());
  const JobCredentials token = node().allgather(JobCredentials::random())[node().rank_of(first)];
  const BootstrapInfo bootstrap_info{pe_ - first, static_cast<int>(end - begin), token, 0, ""};
  narrower_ = gather(bootstrap_info, timeout).node;
  narrower_->renumber_from(first);
  narrower_->set_wait_policy(policy_);
}

void Bootstrap::allgather_bytes(std::span<const std::byte> mine, std::span<std::byte> all) {
  LocalGroup& circle = node();
  if (n_nodes() == 1) return circle.allgather_bytes(mine, all);
  try {
    std::vector<std::byte> ours(circle.is_hub() ? circle.size() * mine.size() : 0);
    circle.collect(mine, ours);
    for (int rank = 0; circle.is_hub() && rank < circle.size(); ++rank) {
      std::copy_n(ours.data() + rank * mine.size(), mine.size(),
                  all.data() + circle.pes()[rank] * mine.size());
    }
    gathered_.tree.allgather(all, mine.size(), policy_);
    circle.spread(all);
  } catch (const Error&) {
    circle.hang_up();
    gathered_.tree.hang_up();
    throw;
  }
}

std::vector<Bootstrap::ControlConnection> Bootstrap::share_lines() {
  const int me = node_of(pe_);
  std::vector<int> neighbours = layout().children_of(me);
  if (me != layout().root) neighbours.insert(neighbours.begin(), layout().parent_of(me));
  std::vector<Descriptor> copies = gathered_.tree.take_lines();
  copies.resize(neighbours.size());
  node().spread_files(copies);
  std::vector<ControlConnection> lines;
  for (size_t i = 0; i < neighbours.size(); ++i) {
    lines.push_back({neighbours[i], Socket::share(std::move(copies[i]))});
  }
  return lines;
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
