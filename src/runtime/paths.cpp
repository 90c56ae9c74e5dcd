#include "runtime/paths.hpp"

#include <algorithm>

#include "runtime/mapping_trial.hpp"

namespace oneside {
namespace {

struct Islands {
  std::vector<int> leaders;
  AtomicAgent atomics;
};

/// Cuts each of the bootstrap's islands by what its PEs can map.
Islands split_by_facts(Bootstrap& bootstrap, const Hardware& hardware, const Hardware::Peer& me) {
  LocalGroup& group = bootstrap.island();
  const std::vector<Hardware::Peer> peers = group.allgather(me);
  std::vector<PeerFacts> mine(peers.size());
  std::ranges::transform(peers, mine.begin(),
                         [&](const Hardware::Peer& peer) { return hardware.between(me, peer); });
  confirm_by_trial(bootstrap, hardware, me, mine);
  std::vector<PeerFacts> all(peers.size() * peers.size());
  group.allgather_bytes(std::as_bytes(std::span(mine)), std::as_writable_bytes(std::span(all)));
  const std::vector<int> leaders = leaders_by_access(
      group.size(), [&](int from, int to) { return all[from * peers.size() + to].access; });
  return {bootstrap.allgather(peers[leaders[group.rank()]].pe),
          island_atomic_agent(leaders, group.rank(), [&](int from, int to) {
            return all[from * peers.size() + to].atomics;
          })};
}

}  // namespace

PathTable find_host_paths(Bootstrap& bootstrap, const Settings& settings, bool on_gpu) {
  const Hardware hardware(settings.assume);
  const auto adopt = [&](std::vector<int> leaders) {
    PathTable paths(bootstrap.pe(), std::move(leaders), AtomicAgent::native);
    bootstrap.narrow_island(paths.island());
    return paths;
  };
  PathTable by_node = adopt(leaders_by_node(bootstrap.layout().node_of, settings.island_size));
  if (on_gpu || std::ranges::max(bootstrap.allgather(int{hardware.limits_access()})) == 0) {
    return by_node;
  }
  return adopt(split_by_facts(bootstrap, hardware, {bootstrap.pe(), std::nullopt}).leaders);
}

PathTable find_gpu_paths(Bootstrap& bootstrap, const Settings& settings, int device) {
  Islands islands = split_by_facts(bootstrap, Hardware(settings.assume),
                                   {bootstrap.pe(), Hardware::uuid_of(device)});
  return {bootstrap.pe(), std::move(islands.leaders), islands.atomics};
}

}  // namespace oneside
