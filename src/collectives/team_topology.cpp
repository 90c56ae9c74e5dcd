#include "collectives/team_topology.hpp"

#include <algorithm>
#include <unordered_map>

namespace oneside::network {

TeamTopology::TeamTopology(const Members& all, const std::function<int(int pe)>& island_of)
    : members(all) {
  std::unordered_map<int, size_t> indices;
  for (int rank = 0; rank < all.size; ++rank) {
    const size_t index = indices.try_emplace(island_of(all.pe(rank)), islands.size()).first->second;
    if (index == islands.size()) islands.emplace_back();
    if (rank == all.rank) {
      my_island = static_cast<int>(index);
      island_rank = static_cast<int>(islands[index].size());
    }
    islands[index].push_back(rank);
  }
  rails = static_cast<int>(std::ranges::min_element(islands, {}, &std::vector<int>::size)->size());
}

}  // namespace oneside::network
