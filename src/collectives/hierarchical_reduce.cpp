// Reductions across islands. An island's members are combined in the order of their ranks, and then
// the islands in theirs. Each result is worked out in that one order, so all PEs get the same bits.

#include "collectives/hierarchical.hpp"

namespace oneside::network {
namespace {

/// A part of the sources of this island's members, reduced.
Bytes reduce_neighbours(HierarchicalCollective& c, Reducer reducer, Span part) {
  const std::vector<int>& members = c.topology.neighbours();
  Bytes total = c.read(c.source(members[0]) + part.begin, part.size);
  for (size_t i = 1; i < members.size(); ++i) {
    const Location from = c.source(members[i]) + part.begin;
    const Bytes copied = from.on_gpu ? c.read(from, part.size) : Bytes{};
    reducer.loop(total.data(), total.data(), from.on_gpu ? copied.data() : from.address, part.size);
  }
  return total;
}

/// Reduces `ours` with what one member of each other island sends, chosen by `index`.
Bytes reduce_islands(HierarchicalCollective& c, Reducer reducer, Bytes ours, int index) {
  const size_t bytes = ours.size();
  Bytes total;
  for (int island = 0; island < c.island_count(); ++island) {
    Bytes next = island == c.topology.my_island ? std::exchange(ours, {})
                                                : c.receive(c.member_of(island, index), bytes);
    if (island == 0) {
      total = std::move(next);
    } else {
      reducer.loop(total.data(), total.data(), next.data(), bytes);
    }
  }
  return total;
}

/// One rail's piece of a large allreduce: each island finishes a share of it, and gives that to
/// all.
void allreduce_piece(HierarchicalCollective& c, Reducer reducer, Span piece) {
  const int count = c.island_count();
  const int rail = c.topology.island_rank;
  const auto share_of = [&](int island) {
    const Span share = part_of(piece.size, island, count);
    return Span{piece.begin + share.begin, share.size};
  };
  const auto for_each_other = [&](auto act) {
    for (int step = 1; step < count; ++step) act((c.topology.my_island + step) % count);
  };
  for_each_other([&](int island) {
    const Span share = share_of(island);
    if (share.size != 0) c.send(c.member_of(island, rail), reduce_neighbours(c, reducer, share));
  });
  if (const Span mine = share_of(c.topology.my_island); mine.size != 0) {
    const Bytes result = reduce_islands(c, reducer, reduce_neighbours(c, reducer, mine), rail);
    for_each_other([&](int island) { c.send(c.member_of(island, rail), result); });
    c.write_to_neighbours(mine.begin, result);
  }
  for_each_other([&](int island) {
    const Span share = share_of(island);
    if (share.size == 0) return;
    c.write_to_neighbours(share.begin, c.receive(c.member_of(island, rail), share.size));
  });
}

}  // namespace

// Only one member of an island reads and writes each byte there, so it may be done in place.
void allreduce(HierarchicalCollective& c, Reducer reducer) {
  const size_t bytes = c.call.bytes;
  c.island_barrier();
  if (bytes <= HierarchicalCollective::kSmallBytes && c.topology.island_rank == 0) {
    const auto merge = [&](Bytes& total, const Bytes& next) {
      reducer.loop(total.data(), total.data(), next.data(), std::min(total.size(), next.size()));
    };
    Bytes result = c.combine(reduce_neighbours(c, reducer, {0, bytes}), merge);
    result.resize(bytes);
    c.write_to_neighbours(0, result);
  } else if (bytes > HierarchicalCollective::kSmallBytes &&
             c.topology.island_rank < c.topology.rails) {
    const Span slice = part_of(bytes, c.topology.island_rank, c.topology.rails);
    const size_t most = Message::kMostBytes / 2 * std::min(c.island_count(), 32);
    for (size_t at = 0; at < slice.size; at += most) {
      allreduce_piece(c, reducer, {slice.begin + at, std::min(most, slice.size - at)});
    }
  }
  c.island_barrier();
}

// A member gets one partial result from each island.
void reducescatter(HierarchicalCollective& c, Reducer reducer) {
  const TeamTopology& topology = c.topology;
  const size_t block = c.call.bytes;
  const size_t most = Message::kMostBytes / std::bit_ceil<size_t>(divide_up(c.island_count(), 16));
  c.island_barrier();
  for (size_t at = 0; at < block; at += most) {
    const size_t bytes = std::min(most, block - at);
    const auto partial = [&](int member) {
      return reduce_neighbours(c, reducer, {member * block + at, bytes});
    };
    for (int step = 1; step < c.island_count(); ++step) {
      for (const int member : topology.islands[(topology.my_island + step) % c.island_count()]) {
        if (c.member_of(topology.my_island, member) == c.rank()) c.send(member, partial(member));
      }
    }
    const Bytes result = reduce_islands(c, reducer, partial(c.rank()), c.rank());
    // In place, the result lands on a block that a neighbour reads until here.
    c.island_barrier();
    c.copy_locally([&](LocalMemoryOps& memory_ops) {
      memory_ops.copy(c.dest(c.rank()) + at, Location::on_host(result.data()), bytes);
    });
  }
}

}  // namespace oneside::network
