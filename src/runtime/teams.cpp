// The areas of a PE's teams, and collectives on host memory. team_creation.cpp makes teams.

#include "runtime/teams.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include "collectives/on_cpu.hpp"
#include "platform/error.hpp"
#include "runtime/network.hpp"

namespace oneside {
namespace {

static_assert(kMaxPes <= kMostMembers);

constexpr int kLeastTeams = 256;
/// Follows each area: a symmetric word for the members to agree through.
constexpr size_t kScratchBytes = alignof(TeamArea);
/// A team that spans islands has this many more areas, for barriers within an island: one for
/// collectives on host memory, and one for those on a GPU's.
constexpr int kIslandAreas = 2;

}  // namespace

Teams::Teams(Bootstrap& bootstrap, const PathTable& paths, const Config& config)
    : bootstrap_(bootstrap),
      paths_(paths),
      first_set_team_(kFirstMadeTeam + std::max(config.most_teams, kLeastTeams)),
      capacity_(first_set_team_ + (config.on_gpu ? 0 : kSetTeams)),
      has_island_areas_(config.on_gpu || !paths.all_mapped()),
      // Packets double the bytes, which on CPUs pays only for a few cache lines.
      inbox_packets_(4 * std::clamp<int>(paths.island().size(), 4, kRadix)),
      slot_bytes_(TeamArea::bytes(inbox_packets_) +
                  (has_island_areas_ ? kIslandAreas * sizeof(TeamArea) : 0) + kScratchBytes),
      // The area after the last team's serves gather().
      segment_(bootstrap, "oneside-teams", TeamRendezvous::kBytes + (capacity_ + 1) * slot_bytes_),
      areas_(segment_.own().local + TeamRendezvous::kBytes),
      rendezvous_(segment_.own(), paths),
      taken_(capacity_),
      contexts_(capacity_),
      topologies_(capacity_ + 1) {
  open_predefined(config.node_size == 0 ? bootstrap.n_pes() : config.node_size);
  bootstrap.allgather(char{});  // No PE may write to an area before its owner has cleared it.
}

void Teams::open_shared(const PathTable& paths) {
  open(kSharedTeam, {{paths.island().begin(), paths.island().end()}, paths.island_rank()});
}

void Teams::open_predefined(int node_size) {
  const int me = bootstrap_.pe();
  std::vector<int> places(bootstrap_.n_pes());  // By PE: its place among those of its node.
  std::vector<int> counts(bootstrap_.n_nodes());
  for (int pe = 0; pe < bootstrap_.n_pes(); ++pe) places[pe] = counts[bootstrap_.node_of(pe)]++;
  const auto open_with = [&](int team, auto is_member) {
    Plan chosen{{}, 0};
    for (int pe = 0; pe < bootstrap_.n_pes(); ++pe) {
      if (pe == me) chosen.rank = static_cast<int>(chosen.pes.size());
      if (is_member(pe)) chosen.pes.push_back(pe);
    }
    open(team, chosen);
  };
  open_with(kWorldTeam, [](int) { return true; });
  open_shared(paths_);
  open_with(kNodeTeam, [&](int pe) {
    return bootstrap_.node_of(pe) == bootstrap_.node_of(me) &&
           places[pe] / node_size == places[me] / node_size;
  });
  open_with(kSameNodeRankTeam,
            [&](int pe) { return places[pe] % node_size == places[me] % node_size; });
}

void Teams::connect(Network& network) {
  network_ = &network;
  rendezvous_.connect(network);
}

void Teams::run(int team, const Collective& call) const {
  TeamArea& own = area(team);
  if (!own.spans_islands()) return run_on_cpu(own, static_cast<int64_t>(segment_.stride()), call);
  run_across_islands(team, topologies_[team].host.value(), call);
}

void Teams::run_across_islands(int team, const network::TeamTopology& topology,
                               const Collective& call) const {
  network_->run(topology, call);
  store(area(team).steps_taken, load(topology.area->steps_taken));  // Reports look for it there.
}

int Teams::number_on(int team, int member) const {
  const TeamArea& own = area(team);
  const int64_t same_number = own.list[member].distance * static_cast<int64_t>(segment_.stride());
  return team +
         static_cast<int>((own.reaches[member] - same_number) / static_cast<int64_t>(slot_bytes_));
}

bool Teams::has_one_number(int team) const {
  for (int member = 0; member < area(team).shape.size; ++member) {
    if (number_on(team, member) != team) return false;
  }
  return true;
}

void Teams::fail_no_team(int team) {
  if (team == kNoTeam) {
    fail(Errc::invalid_argument, "the team is the invalid team; only a team's members may call");
  }
  fail(Errc::invalid_argument, "this PE is in no team {}; it was never made or has been destroyed",
       team);
}

int Teams::owner_of(const void* address) const {
  const size_t team = (address_of(address) - address_of(areas_)) / slot_bytes_;
  return team < static_cast<size_t>(capacity_) ? static_cast<int>(team) : kNoTeam;
}

std::optional<uint32_t> Teams::first_step_at(const void* address) const {
  const TeamArea* const areas = island_areas(owner_of(address));
  const size_t index = (address_of(address) - address_of(areas)) / sizeof(TeamArea);
  if (!has_island_areas_ || index >= kIslandAreas) return std::nullopt;
  return load(areas[index].steps_taken);
}

bool Teams::is_for_gpu(const void* address) const {
  return address >= island_areas(owner_of(address)) + kIslandAreas - 1;
}

uint32_t Teams::gpu_steps_taken(int team) const {
  return !has_island_areas_ ? 0 : load(island_areas(team)[kIslandAreas - 1].steps_taken);
}

Teams::Plan Teams::plan_of(int team) const {
  const Members all = members(team);
  Plan result{{}, all.rank};
  const bool shifted = !has_one_number(team);
  for (int member = 0; member < all.size; ++member) {
    result.pes.push_back(all.pe(member));
    if (shifted) result.shifts.push_back(number_on(team, member) - team);
  }
  return result;
}

Teams::AreaLayout Teams::host_layout() const {
  return {static_cast<int64_t>(segment_.stride()), static_cast<int64_t>(slot_bytes_),
          inbox_packets_};
}

void Teams::describe(TeamArea& area, const Plan& plan, const PathTable& paths,
                     const AreaLayout& layout) {
  const std::vector<int>& pes = plan.pes;
  const int step = pes.size() > 1 ? pes[1] - pes[0] : 1;
  bool strided = plan.shifts.empty();
  bool mapped = true;
  for (int member = 0; member < std::ssize(pes); ++member) {
    const Path& path = paths[pes[member]];
    const int64_t shift = plan.shifts.empty() ? 0 : plan.shifts[member];
    area.list[member] = {static_cast<uint16_t>(pes[member]), path.distance};
    area.reaches[member] = path.distance * layout.stride + shift * layout.spacing;
    mapped = mapped && path.mapped;
    strided = strided && pes[member] == pes[0] + member * step &&
              (!path.mapped || path.distance == pes[member] - paths.my_pe());
  }
  area.inbox_packets = mapped ? layout.inbox_packets : 0;
  area.shape = {static_cast<int>(pes.size()), plan.rank, pes[0], strided ? step : 0};
}

void Teams::describe_on_gpu(int team, TeamArea& copy, const AreaLayout& layout) const {
  if (exists(team)) describe(copy, plan_of(team), *gpu_paths_, layout);
}

void Teams::lay_out(int team, const Plan& plan) {
  describe(area(team), plan, paths_, host_layout());
  topologies_[team].host = lay_out_islands(team, plan, false);
  if (gpu_paths_ != nullptr) topologies_[team].gpu = lay_out_islands(team, plan, true);
}

std::optional<network::TeamTopology> Teams::lay_out_islands(int team, const Plan& plan,
                                                            bool for_gpu) {
  const PathTable& paths = for_gpu ? *gpu_paths_ : paths_;
  if (std::ranges::all_of(plan.pes, [&](int pe) { return paths[pe].mapped; })) return std::nullopt;
  network::TeamTopology topology(area(team).members(), [&](int pe) { return paths.leader_of(pe); });
  Plan neighbours{{}, topology.island_rank};
  for (const int rank : topology.neighbours()) {
    neighbours.pes.push_back(plan.pes[rank]);
    if (!plan.shifts.empty()) neighbours.shifts.push_back(plan.shifts[rank]);
  }
  for (const int pe : plan.pes) topology.distances.push_back(paths[pe].distance);
  topology.tag = team;
  for (const int shift : plan.shifts) topology.tags.push_back(team + shift);
  topology.stride = static_cast<int64_t>(segment_.stride());
  topology.area = island_areas(team) + (for_gpu ? 1 : 0);
  describe(*topology.area, neighbours, paths_, host_layout());
  // Far apart, so that a report never takes a step of the one for a step of the other.
  topology.area->steps_taken = for_gpu ? 1 << 30 : 0;
  return topology;
}

void Teams::clear(int team) { std::memset(static_cast<void*>(&area(team)), 0, slot_bytes_); }

void Teams::open(int team, const Plan& plan) {
  clear(team);
  lay_out(team, plan);
  contexts_[team] = 0;
  if (mirror_) mirror_(team);
}

void Teams::close(int team) {
  store(area(team).shape.size, 0);
  if (mirror_) mirror_(team);
  release(team);
}

void Teams::bind_gpu(const PathTable& paths, std::function<void(int)> mirror) {
  gpu_paths_ = &paths;
  if (!std::ranges::equal(paths.island(), paths_.island())) open_shared(paths);
  mirror_ = std::move(mirror);
  for (int team = 0; team < capacity_; ++team) {
    const bool made = team < kFirstMadeTeam || taken_[team];  // Looking would allocate the page.
    if (!made || !exists(team)) continue;
    topologies_[team].gpu = lay_out_islands(team, plan_of(team), true);
    mirror_(team);
  }
}

int Teams::reserve_for_set() {
  const int team = reserve_any(first_set_team_, capacity_);
  if (team == capacity_) return kNoTeam;
  clear(team);
  return team;
}

void Teams::open_set(const Members& members, std::span<const int> numbers) {
  const int team = numbers[members.rank];
  Plan plan{{}, members.rank};
  const bool shifted = std::ranges::count(numbers, team) != members.size;
  for (int member = 0; member < members.size; ++member) {
    plan.pes.push_back(members.pe(member));
    if (shifted) plan.shifts.push_back(numbers[member] - team);
  }
  lay_out(team, plan);
}

// The members' scratch lies with their areas, so here it is no symmetric object.
void Teams::reduce_with_own_numbers(int team, const Collective& call) const {
  const Team known = on_cpu(team);
  if (known.spans_islands()) {
    // Members that each count as an island touch only their own buffers.
    const network::TeamTopology& usual = topologies_[team].host.value();
    network::TeamTopology alone(known.members, [](int pe) { return pe; });
    alone.distances = usual.distances;
    alone.tag = usual.tag;
    alone.tags = usual.tags;
    alone.area = usual.area;
    alone.stride = usual.stride;
    return run_across_islands(team, alone, call);
  }
  const Collective barrier{.kind = CollectiveKind::barrier,
                           .bytes = call.bytes,
                           .call = call.call,
                           .buffers = call.buffers};
  std::array<uint64_t, kScratchBytes / sizeof(uint64_t)> total{};
  run(team, barrier);
  for (int member = 0; member < known.members.size; ++member) {
    cpu_reducer(call).loop(total.data(), total.data(), known.at(member, call.source.local),
                           call.bytes);
  }
  run(team, barrier);
  std::memcpy(call.dest.local, total.data(), call.bytes);
}

/// For an `op` to which 0 makes no difference.
void Teams::reduce(const char* call, int team, Operator op, std::span<uint64_t> values,
                   uint32_t buffers) const {
  const auto stride = static_cast<int64_t>(segment_.stride());
  const Symmetric scratch{areas_ + (team + 1) * slot_bytes_ - kScratchBytes, stride};
  const bool symmetric = has_one_number(team);
  for (auto rest = std::as_writable_bytes(values); !rest.empty();) {
    const size_t bytes = std::min(rest.size(), kScratchBytes);
    const Collective step{CollectiveKind::allreduce, bytes, scratch, scratch, 0,
                          {Element::u64, op},        call,  buffers};
    std::memcpy(scratch.local, rest.data(), bytes);
    symmetric ? run(team, step) : reduce_with_own_numbers(team, step);
    std::memcpy(rest.data(), scratch.local, bytes);
    rest = rest.subspan(bytes);
  }
}

}  // namespace oneside
