// Reductions across islands. An island's members are combined in the order of their ranks, and then
// the islands. Each result is worked out once, or in the same order everywhere, so all PEs get the
// same bits.

#include "collectives/hierarchical.hpp"

namespace oneside::network {
namespace {

using Buffers = HierarchicalCollective::Buffers;

/// The members at this one's place in the other islands, starting with the next.
std::vector<int> rail_of(const HierarchicalCollective& c) {
  std::vector<int> members;
  for (int step = 1; step < c.island_count(); ++step) {
    members.push_back(
        c.member_of((c.topology.my_island + step) % c.island_count(), c.topology.island_rank));
  }
  return members;
}

/// Adds what the `rail` has in `share` of its destinations to this member's, and gives the result
/// back to them. It goes a piece at a time, and the next is on its way meanwhile. Getting rather
/// than being put to means that no member needs room for every island.
void finish_share(HierarchicalCollective& c, std::span<const int> rail, Span share) {
  struct Batch {
    Span piece;
    std::span<const int> members;
    Buffers buffers = {};
    std::optional<Pending> arrival = {};
  };
  const size_t fan = std::min<size_t>(rail.size(), HierarchicalCollective::kFanOut);
  const size_t half = Collectives::kScratchBytes / 2;
  const size_t pitch = std::min(MiB, half / std::bit_ceil(fan));
  std::vector<Batch> batches;
  for (size_t at = 0; at < share.size; at += pitch) {
    for (size_t first = 0; first < rail.size(); first += fan) {
      batches.push_back({{share.begin + at, std::min(pitch, share.size - at)},
                         rail.subspan(first, std::min(fan, rail.size() - first))});
    }
  }
  if (batches.empty()) return;

  const std::shared_ptr<char> scratch = c.scratch();
  const auto fetch = [&](size_t index) {
    Batch& batch = batches[index];
    const Done done = when_done([scratch, arrival = batch.arrival.emplace().done()] {});
    batch.buffers = {c.dest(c.rank()) + batch.piece.begin};
    char* to = scratch.get() + index % 2 * half;
    for (const int member : batch.members) {
      c.get(to, member, batch.piece.begin, batch.piece.size, done);
      batch.buffers.push_back(std::exchange(to, to + pitch));
    }
  };
  fetch(0);
  for (size_t index = 0; index < batches.size(); ++index) {
    if (index + 1 < batches.size()) fetch(index + 1);
    Batch& batch = batches[index];
    batch.arrival->wait(c.awaited());
    char* const total = batch.buffers[0];
    c.reduce({total}, std::move(batch.buffers), batch.piece.size);
    if (batch.members.back() != rail.back()) continue;
    for (const int member : rail) c.put(member, batch.piece.begin, total, batch.piece.size);
  }
}

/// A reducescatter within the island, an exchange on each rail, and an allgather within the island.
void allreduce_slice(HierarchicalCollective& c, Span slice) {
  const std::vector<int> rail = rail_of(c);
  const auto meet_rail = [&] {
    for (const int member : rail) c.send(member);
    for (const int member : rail) c.receive(member);
  };
  char* const own = c.dest(c.rank()) + slice.begin;
  c.reduce({own}, c.on_neighbours(c.call.source, slice.begin), slice.size);
  meet_rail();
  const Span share = part_of(slice.size, c.topology.my_island, c.island_count());
  finish_share(c, rail, {slice.begin + share.begin, share.size});
  meet_rail();
  const auto is_me = [&](int member) { return member == c.rank(); };
  c.reduce(c.on_neighbours(c.call.dest, slice.begin, is_me), {own}, slice.size);
}

}  // namespace

// Only one member of an island reads and writes each byte there, so it may be done in place.
void allreduce(HierarchicalCollective& c) {
  const size_t bytes = c.call.bytes;
  c.island_barrier();
  if (bytes <= HierarchicalCollective::kSmallBytes && c.topology.island_rank == 0) {
    const Buffers all = c.on_neighbours(c.call.dest, 0);
    // The last merger goes straight to its places, which saves a step.
    const Bytes result = c.combine(c.read(c.on_neighbours(c.call.source, 0), bytes),
                                   [&](std::vector<Bytes> parts, bool is_last) {
                                     return c.reduce(std::move(parts), is_last ? all : Buffers{});
                                   });
    c.write(all, result);
  } else if (bytes > HierarchicalCollective::kSmallBytes &&
             c.topology.island_rank < c.topology.rails) {
    allreduce_slice(c, part_of(bytes, c.topology.island_rank, c.topology.rails));
  }
  c.island_barrier();
}

// A member gets one partial result from each island. No buffer of the call has room for those, so
// they go in messages.
void reducescatter(HierarchicalCollective& c) {
  const TeamTopology& topology = c.topology;
  const size_t block = c.call.bytes;
  const size_t most = Message::kMostBytes / std::bit_ceil<size_t>(divide_up(c.island_count(), 16));
  c.island_barrier();
  for (size_t at = 0; at < block; at += most) {
    const size_t bytes = std::min(most, block - at);
    const auto partial = [&](int member) {
      return c.read(c.on_neighbours(c.call.source, member * block + at), bytes);
    };
    for (int step = 1; step < c.island_count(); ++step) {
      for (const int member : topology.islands[(topology.my_island + step) % c.island_count()]) {
        if (c.member_of(topology.my_island, member) == c.rank()) c.send(member, partial(member));
      }
    }
    std::vector<Bytes> parts(c.island_count());
    parts[topology.my_island] = partial(c.rank());
    for (int island = 0; island < c.island_count(); ++island) {
      if (island != topology.my_island)
        parts[island] = c.receive(c.member_of(island, c.rank()), bytes);
    }
    const Bytes result = c.reduce(std::move(parts));
    // In place, the result lands on a block that a neighbour reads until here.
    c.island_barrier();
    c.write({c.dest(c.rank()) + at}, result);
  }
}

}  // namespace oneside::network
