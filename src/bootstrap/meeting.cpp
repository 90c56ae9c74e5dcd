#include "bootstrap/meeting.hpp"

#include "bootstrap/outcome.hpp"
#include "platform/log.hpp"

namespace oneside {
namespace {

Gathered check_and_gather(const Ticket& ticket, Seconds timeout) {
  if (ticket.n_pes < 1 || ticket.n_pes > kMaxPes) {
    fail(Errc::invalid_argument, "{} gives the job {} PEs; start from 1 to {}", ticket.origin,
         ticket.n_pes, kMaxPes);
  }
  if (ticket.pe < 0 || ticket.pe >= ticket.n_pes) {
    fail(Errc::invalid_argument, "{} gives this PE rank {}; in a job of {}, use 0 to {}",
         ticket.origin, ticket.pe, ticket.n_pes, ticket.n_pes - 1);
  }
  // A file from every PE, and on a host a socket to each.
  make_room_for_files((ticket.pe == 0 || ticket.rendezvous ? 2 : 1) *
                      static_cast<size_t>(ticket.n_pes));
  return gather(ticket, timeout);
}

void advise_on_placement(const JobLayout& layout) {
  // Machines are numbered by their first PEs, so the numbers only rise if each has one run.
  if (std::ranges::is_sorted(layout.machine_of)) return;
  say("the PEs of a machine are not consecutive, so some reach each other through the network; "
      "for speed, place them in blocks (mpirun --map-by slot, srun --distribution=block)");
}

}  // namespace

Meeting::Meeting(const Ticket& ticket, Seconds timeout, int island_size)
    : pe_(ticket.pe), n_pes_(ticket.n_pes), gathered_(check_and_gather(ticket, timeout)) {
  // Those who wait for a hub give it time to say whom it waits for.
  if (timeout.count() > 0) set_wait_policy({timeout + (machine().is_hub() ? 1 : 2) * kAnswer});
  struct Wish {
    JobKey key;
    int island_size;
  };
  const std::vector<Wish> wishes =
      allgather(Wish{Token::random().key, island_size > 0 ? island_size : n_pes_});
  key_ = wishes[0].key;
  form_islands(std::ranges::min(wishes, {}, &Wish::island_size).island_size, timeout);
}

void Meeting::set_wait_policy(WaitPolicy policy) {
  policy_ = std::move(policy);
  machine().set_wait_policy(policy_);
  island().set_wait_policy(policy_);
}

void Meeting::form_islands(int island_size, Seconds timeout) {
  islands_.push_back(0);
  for (int pe = 1; pe < n_pes_; ++pe) {
    const bool cut = machine_of(pe) != machine_of(pe - 1) || pe % island_size == 0;
    islands_.push_back(islands_.back() + (cut ? 1 : 0));
  }
  if (pe_ == 0 && island_size > 1) advise_on_placement(layout());
  const std::span<const int> neighbours = machine().pes();
  if (islands_[neighbours.front()] == islands_[neighbours.back()]) return;
  const auto [begin, end] = std::equal_range(islands_.begin(), islands_.end(), islands_[pe_]);
  const int first = static_cast<int>(begin - islands_.begin());
  const Token token = machine().allgather(Token::random())[machine().rank_of(first)];
  const Ticket ticket{pe_ - first, static_cast<int>(end - begin), token, 0, ""};
  narrower_ = gather(ticket, timeout).machine;
  narrower_->renumber_from(first);
  narrower_->set_wait_policy(policy_);
}

void Meeting::allgather_bytes(std::span<const std::byte> mine, std::span<std::byte> all) {
  Circle& circle = machine();
  if (n_machines() == 1) return circle.allgather_bytes(mine, all);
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

std::vector<Meeting::Line> Meeting::share_lines() {
  const int me = machine_of(pe_);
  std::vector<int> neighbours = layout().children_of(me);
  if (me != layout().root) neighbours.insert(neighbours.begin(), layout().parent_of(me));
  std::vector<Descriptor> copies = gathered_.tree.take_lines();
  copies.resize(neighbours.size());
  machine().spread_files(copies);
  std::vector<Line> lines;
  for (size_t i = 0; i < neighbours.size(); ++i) {
    lines.push_back({neighbours[i], Socket::share(std::move(copies[i]))});
  }
  return lines;
}

std::vector<std::vector<std::byte>> Meeting::allgather_blobs(std::span<const std::byte> mine) {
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
