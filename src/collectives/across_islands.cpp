// The collectives across islands that only move data. hierarchical_reduce.cpp has the others.

#include "collectives/across_islands.hpp"

#include <algorithm>

#include "collectives/hierarchical.hpp"
#include "platform/error.hpp"

namespace oneside::network {
namespace {

/// The source may be any memory, so a member first puts it where its neighbours can read it.
void place_own(HierarchicalCollective& c, size_t offset) {
  c.reduce({c.dest(c.rank()) + offset}, {c.source(c.rank())}, c.call.bytes);
}

/// Copies a part of this member's destination to those of its neighbours, other than `except`.
void spread(HierarchicalCollective& c, Span part, int except = -1) {
  const auto has_it = [&](int member) { return member == c.rank() || member == except; };
  c.reduce(c.on_neighbours(c.call.dest, part.begin, has_it), {c.dest(c.rank()) + part.begin},
           part.size);
}

/// A small broadcast or fcollect: each island gives its members' blocks, and gets everyone's.
void share_in_messages(HierarchicalCollective& c) {
  const size_t block = c.call.bytes;
  const auto gives = [&](int member) { return c.call.gathers() || member == c.call.root; };
  const auto offset_of = [&](int member) { return c.call.gathers() ? member * block : 0; };
  if (gives(c.rank())) place_own(c, offset_of(c.rank()));
  c.island_barrier();
  if (c.topology.island_rank == 0) {
    Bytes ours;
    {
      const std::shared_ptr<char> scratch = c.scratch();
      char* to = scratch.get();
      HierarchicalCollective::Buffers pairs;
      for (const int member : c.topology.neighbours()) {
        if (gives(member))
          pairs.insert(pairs.end(),
                       {c.dest(member) + offset_of(member), std::exchange(to, to + block)});
      }
      c.steps.run(block, 1, 1, pairs);
      ours.assign(scratch.get(), to);
    }
    Bytes all = c.combine(std::move(ours), [](const std::vector<Bytes>& parts, bool) {
      Bytes total;
      for (const Bytes& part : parts) total.insert(total.end(), part.begin(), part.end());
      return total;
    });
    Bytes by_rank(block * (c.call.gathers() ? c.topology.members.size : 1));
    all.resize(by_rank.size());
    const char* from = all.data();
    for (const std::vector<int>& island : c.topology.islands) {
      for (const int member : island) {
        if (gives(member))
          std::copy_n(std::exchange(from, from + block), block, &by_rank[offset_of(member)]);
      }
    }
    c.write(c.on_neighbours(c.call.dest, 0), by_rank);
  }
  c.island_barrier();
}

/// Each rail takes its slice down a binomial tree of the islands, a piece at a time.
void broadcast(HierarchicalCollective& c) {
  constexpr size_t kPieceBytes = 4 * MiB;
  const TeamTopology& topology = c.topology;
  const int root = c.call.root;
  if (c.rank() == root) place_own(c, 0);
  c.barrier();
  const int count = c.island_count();
  const auto has_root = [&](const std::vector<int>& island) {
    return std::ranges::count(island, root);
  };
  const auto origin =
      static_cast<int>(std::ranges::find_if(topology.islands, has_root) - topology.islands.begin());
  const int depth = (topology.my_island - origin + count) % count;
  const auto rail_at = [&](int place) {
    return c.member_of((origin + place) % count, topology.island_rank);
  };
  const auto to_parent = static_cast<int>(std::bit_floor<unsigned>(depth));
  const int holder = depth == 0 ? root : c.rank();
  const Span slice = topology.island_rank < topology.rails
                         ? part_of(c.call.bytes, topology.island_rank, topology.rails)
                         : Span{};
  for (size_t at = 0; at < slice.size; at += kPieceBytes) {
    const Span piece{slice.begin + at, std::min(kPieceBytes, slice.size - at)};
    if (depth != 0) {
      c.receive(rail_at(depth - to_parent));
    } else if (c.rank() != root) {
      c.reduce({c.dest(c.rank()) + piece.begin}, {c.dest(root) + piece.begin}, piece.size);
    }
    for (int step = std::max(1, 2 * to_parent); depth + step < count; step *= 2) {
      c.put(rail_at(depth + step), piece.begin, c.dest(c.rank()) + piece.begin, piece.size);
      c.send(rail_at(depth + step));
    }
    spread(c, piece, holder);
  }
  c.island_barrier();
}

/// Each member gives its block to one member of every other island, who hands it round there.
void fcollect(HierarchicalCollective& c) {
  const TeamTopology& topology = c.topology;
  const size_t block = c.call.bytes;
  const auto hand_round = [&](int member) { spread(c, {member * block, block}); };
  place_own(c, c.rank() * block);
  c.barrier();
  for (int step = 1; step < c.island_count(); ++step) {
    const int member = c.member_of((topology.my_island + step) % c.island_count(), c.rank());
    c.put(member, c.rank() * block, c.dest(c.rank()) + c.rank() * block, block);
    c.send(member);
  }
  hand_round(c.rank());
  for (int step = c.island_count() - 1; step > 0; --step) {
    for (const int member : topology.islands[(topology.my_island + step) % c.island_count()]) {
      if (c.member_of(topology.my_island, member) != c.rank()) continue;
      c.receive(member);
      hand_round(member);
    }
  }
  c.island_barrier();
}

/// The members of other islands, starting after this one.
std::vector<int> remote_members(const HierarchicalCollective& c) {
  std::vector<int> remote;
  for (int place = 1; place < c.topology.members.size; ++place) {
    const int member = c.topology.members.after(place);
    if (!std::ranges::binary_search(c.topology.neighbours(), member)) remote.push_back(member);
  }
  return remote;
}

/// An alltoall's copies within the island, as pairs of a source and a target.
HierarchicalCollective::Buffers blocks_for_neighbours(const HierarchicalCollective& c) {
  HierarchicalCollective::Buffers pairs;
  for (const int member : c.topology.neighbours()) {
    pairs.insert(pairs.end(), {c.source(c.rank()) + member * c.call.bytes,
                               c.dest(member) + c.rank() * c.call.bytes});
  }
  return pairs;
}

/// Unlike puts, messages need not wait until their members have come.
void alltoall_in_messages(HierarchicalCollective& c) {
  const size_t block = c.call.bytes;
  const std::vector<int> remote = remote_members(c);
  Bytes all = c.read({c.source(c.rank())}, c.topology.members.size * block);
  for (const int member : remote)
    c.send(member, {&all[member * block], &all[member * block] + block});
  c.island_barrier();
  for (const int member : remote) std::ranges::copy(c.receive(member, block), &all[member * block]);
  {
    const std::shared_ptr<char> scratch = c.scratch();
    std::ranges::copy(all, scratch.get());
    HierarchicalCollective::Buffers pairs = blocks_for_neighbours(c);
    for (const int member : remote)
      pairs.insert(pairs.end(),
                   {scratch.get() + member * block, c.dest(c.rank()) + member * block});
    c.steps.run(block, 1, 1, pairs);
  }
  c.island_barrier();
}

/// No two members get the same bytes, so every block goes straight to its member.
void alltoall(HierarchicalCollective& c) {
  const size_t block = c.call.bytes;
  if (block <= HierarchicalCollective::kSmallBytes &&
      c.topology.members.size * block <= Message::kMostBytes)
    return alltoall_in_messages(c);
  const std::vector<int> remote = remote_members(c);
  c.barrier();
  for (const int member : remote) {
    c.put(member, c.rank() * block, c.source(c.rank()) + member * block, block);
    c.send(member);
  }
  c.steps.run(block, 1, 1, blocks_for_neighbours(c));
  for (const int member : remote) c.receive(member);
  c.island_barrier();
}

}  // namespace

void Collectives::run(const TeamTopology& topology, const Collective& call, LocalSteps& steps) {
  HierarchicalCollective collective(*this, topology, call, steps);
  if (!call.moves_data()) {
    collective.barrier();
  } else if (call.reduces()) {
    call.scatters() ? reducescatter(collective) : allreduce(collective);
  } else if (call.scatters()) {
    alltoall(collective);
  } else if (call.bytes * (call.gathers() ? topology.members.size : 1) <=
             HierarchicalCollective::kSmallBytes) {
    share_in_messages(collective);
  } else {
    call.gathers() ? fcollect(collective) : broadcast(collective);
  }
  collective.finish();
}

}  // namespace oneside::network
