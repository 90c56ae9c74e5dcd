#pragma once

#include <functional>
#include <vector>

#include "oneside/primitives/team.hpp"

namespace oneside::network {

/// The members of a collective that spans islands, as one of them sees them.
struct TeamTopology {
  /// Members with the same `island_of(pe)` map each other.
  TeamTopology(const Members& all, const std::function<int(int pe)>& island_of);

  /// The ranks in this member's island.
  const std::vector<int>& neighbours() const { return islands[my_island]; }
  uint64_t tag_of(int member) const { return tags.empty() ? tag : tags[member]; }

  Members members;
  /// The ranks in each island, ascending; the islands are in the order of their first ranks.
  std::vector<std::vector<int>> islands;
  /// By rank, as in the Paths of the memory that the collectives are for.
  std::vector<int> distances;
  int my_island = 0;
  int island_rank = 0;  ///< In that island.
  /// The fewest members that an island has. So many of each share the traffic between islands.
  int rails = 0;

  /// Tells these members' messages from those of collectives that may run at the same time.
  uint64_t tag = 0;
  /// By rank, if the members do not all receive on `tag`.
  std::vector<uint64_t> tags;
  /// For barriers among this island's members, as a team of their own.
  TeamArea* area = nullptr;
  int64_t stride = 0;
};

}  // namespace oneside::network
