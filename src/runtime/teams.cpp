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
/// A team that spans islands has this many more areas, in which its island's members meet.
constexpr int kIslandAreas = 2;

}  // namespace

Teams::Teams(Bootstrap& bootstrap, int most_teams, int node_size)
    : bootstrap_(bootstrap),
      capacity_(kFirstMadeTeam + std::max(most_teams, kLeastTeams)),
      // Packets double the bytes, which on CPUs pays only for a few cache lines.
      inbox_packets_(4 * std::clamp(bootstrap.island().size(), 4, kRadix)),
      slot_bytes_(TeamArea::bytes(inbox_packets_) +
                  (bootstrap.n_islands() > 1 ? kIslandAreas * sizeof(TeamArea) : 0) +
                  kScratchBytes),
      // The area after the last team's serves gather().
      segment_(bootstrap, "oneside-teams", TeamRendezvous::kBytes + (capacity_ + 1) * slot_bytes_),
      areas_(segment_.slot(bootstrap.pe()) + TeamRendezvous::kBytes),
      rendezvous_(segment_, bootstrap.pe(), bootstrap.n_pes()),
      taken_(capacity_),
      contexts_(capacity_),
      topologies_(capacity_ + 1) {
  open_predefined(node_size == 0 ? bootstrap.n_pes() : node_size);
  bootstrap.allgather(char{});  // No PE may write to an area before its owner has cleared it.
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
  open_with(kSharedTeam, [&](int pe) { return segment_.has(pe); });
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
  run_across_islands(team, topologies_[team].front(), call);
}

void Teams::run_across_islands(int team, const network::TeamTopology& topology,
                               const Collective& call) const {
  network_->run(topology, call);
  store(area(team).steps_taken, load(topology.area->steps_taken));  // Reports look for it there.
}

int Teams::number_on(int team, int member) const {
  const TeamArea& own = area(team);
  const int64_t same_number =
      own.members().distance(member) * static_cast<int64_t>(segment_.stride());
  return team +
         static_cast<int>((own.reaches[member] - same_number) / static_cast<int64_t>(slot_bytes_));
}

bool Teams::has_one_number(int team) const {
  for (int member = 0; member < area(team).shape.size; ++member) {
    if (number_on(team, member) != team) return false;
  }
  return true;
}

void Teams::set_reaches(int team, TeamArea& copy, int64_t stride, int64_t spacing) const {
  const Members members = area(team).members();
  for (int member = 0; member < members.size; ++member) {
    copy.reaches[member] =
        members.distance(member) * stride + (number_on(team, member) - team) * spacing;
  }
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
  if (bootstrap_.n_islands() == 1 || index >= kIslandAreas) return std::nullopt;
  return load(areas[index].steps_taken);
}

bool Teams::is_for_gpu(const void* address) const {
  return address >= island_areas(owner_of(address)) + kIslandAreas - 1;
}

uint32_t Teams::gpu_steps_taken(int team) const {
  return bootstrap_.n_islands() == 1 ? 0 : load(island_areas(team)[kIslandAreas - 1].steps_taken);
}

std::optional<Teams::Plan> Teams::plan(const Members& parent, int start, int stride,
                                       int size) const {
  Plan result{{}, -1};
  for (int rank = 0; rank < size; ++rank) {
    if (start + rank * stride == parent.rank) result.rank = rank;
    result.pes.push_back(parent.pe(start + rank * stride));
  }
  if (result.rank < 0) return std::nullopt;
  return result;
}

void Teams::describe(TeamArea& area, const Plan& plan) const {
  const std::vector<int>& pes = plan.pes;
  const int step = pes.size() > 1 ? pes[1] - pes[0] : 1;
  const bool strided = plan.shifts.empty() && std::ranges::adjacent_find(pes, [=](int a, int b) {
                                                return b - a != step;
                                              }) == pes.end();
  std::ranges::copy(pes, area.list);
  for (size_t member = 0; member < pes.size(); ++member) {
    const int64_t shift = plan.shifts.empty() ? 0 : plan.shifts[member];
    area.reaches[member] =
        (pes[member] - pes[plan.rank]) * static_cast<int64_t>(segment_.stride()) +
        shift * static_cast<int64_t>(slot_bytes_);
  }
  area.shape = {static_cast<int>(pes.size()), plan.rank, pes[0], strided ? step : 0};
}

void Teams::lay_out(int team, const Plan& plan) {
  const bool mapped = std::ranges::all_of(plan.pes, [&](int pe) { return segment_.has(pe); });
  area(team).inbox_packets = mapped ? inbox_packets_ : 0;
  describe(area(team), plan);
  topologies_[team].clear();
  if (!mapped) lay_out_islands(team, plan);
}

void Teams::lay_out_islands(int team, const Plan& plan) {
  network::TeamTopology topology(area(team).members(),
                                 [&](int pe) { return bootstrap_.island_of(pe); });
  Plan neighbours{{}, topology.island_rank};
  for (const int rank : topology.neighbours()) {
    neighbours.pes.push_back(plan.pes[rank]);
    if (!plan.shifts.empty()) neighbours.shifts.push_back(plan.shifts[rank]);
  }
  topology.channel = team;
  for (const int shift : plan.shifts) topology.channels.push_back(team + shift);
  topology.stride = static_cast<int64_t>(segment_.stride());
  for (int index = 0; index < kIslandAreas; ++index) {
    topology.area = island_areas(team) + index;
    describe(*topology.area, neighbours);
    // RemoteAddress apart, so that a report never takes a step of the one for a step of the other.
    topology.area->steps_taken = index << 30;
    topologies_[team].push_back(topology);
  }
}

void Teams::open(int team, const Plan& plan) {
  std::memset(static_cast<void*>(&area(team)), 0, slot_bytes_);
  lay_out(team, plan);
  contexts_[team] = 0;
  if (mirror_) mirror_(team, area(team));
}

void Teams::close(int team) {
  store(area(team).shape.size, 0);
  if (mirror_) mirror_(team, area(team));
  release(team);
}

void Teams::mirror_with(std::function<void(int, const TeamArea&)> mirror) {
  mirror_ = std::move(mirror);
  for (int team = 0; team < capacity_; ++team) {
    const bool made = team < kFirstMadeTeam || taken_[team];  // Looking would allocate the page.
    if (mirror_ && made && exists(team)) mirror_(team, area(team));
  }
}

// The members' scratch lies with their areas, so here it is no symmetric object.
void Teams::reduce_with_own_numbers(int team, const Collective& call) const {
  const Team known = on_cpu(team);
  if (known.spans_islands()) {
    // Members that each count as an island touch only their own buffers.
    const network::TeamTopology& usual = topologies_[team].front();
    network::TeamTopology alone(known.members, [](int pe) { return pe; });
    alone.channel = usual.channel;
    alone.channels = usual.channels;
    alone.area = usual.area;
    alone.stride = usual.stride;
    return run_across_islands(team, alone, call);
  }
  const Collective barrier{.kind = CollectiveKind::barrier, .bytes = call.bytes, .call = call.call};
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
void Teams::reduce(const char* call, int team, Operator op, std::span<uint64_t> values) const {
  const auto stride = static_cast<int64_t>(segment_.stride());
  const Symmetric scratch{areas_ + (team + 1) * slot_bytes_ - kScratchBytes, stride};
  const bool symmetric = has_one_number(team);
  for (auto rest = std::as_writable_bytes(values); !rest.empty();) {
    const size_t bytes = std::min(rest.size(), kScratchBytes);
    const Collective step{CollectiveKind::allreduce, bytes, scratch, scratch, 0,
                          {Element::u64, op},        call};
    std::memcpy(scratch.local, rest.data(), bytes);
    symmetric ? run(team, step) : reduce_with_own_numbers(team, step);
    std::memcpy(rest.data(), scratch.local, bytes);
    rest = rest.subspan(bytes);
  }
}

bool Teams::holds_for_any(const char* call, int team, bool condition) const {
  uint64_t word = condition ? 1 : 0;
  highest(call, team, {&word, 1});
  return word != 0;
}

/// Collective over `parent`. kNoTeam if no number is free on all who are members.
int Teams::lowest_free_on_members(const char* call, int parent, bool is_member) const {
  std::vector<uint64_t> taken(divide_up(capacity_, 64));
  if (is_member) {
    const std::lock_guard lock(taken_mutex_);
    for (int team = kFirstMadeTeam; team < capacity_; ++team) {
      if (taken_[team]) taken[team / 64] |= uint64_t{1} << team % 64;
    }
  }
  reduce(call, parent, Operator::bit_or, taken);
  for (int team = kFirstMadeTeam; team < capacity_; ++team) {
    if ((taken[team / 64] >> team % 64 & 1) == 0) return team;
  }
  return kNoTeam;
}

bool Teams::reserve(int team) {
  const std::lock_guard lock(taken_mutex_);
  if (taken_[team]) return false;
  taken_[team] = true;
  return true;
}

/// `capacity_` if all are taken.
int Teams::reserve_any() {
  const std::lock_guard lock(taken_mutex_);
  const auto found = std::find(taken_.begin() + kFirstMadeTeam, taken_.end(), false);
  if (found != taken_.end()) *found = true;
  return static_cast<int>(found - taken_.begin());
}

void Teams::release(int team) {
  const std::lock_guard lock(taken_mutex_);
  taken_[team] = false;
}

int Teams::create(const char* call, int parent, const std::optional<Plan>& plan) {
  if (const int team = lowest_free_on_members(call, parent, plan.has_value()); team != kNoTeam) {
    const bool reserved = plan && reserve(team);  // Another thread may have taken it since.
    if (reserved) open(team, *plan);
    // This also keeps every member from using the team before all have opened it.
    if (!holds_for_any(call, parent, plan && !reserved)) return plan ? team : kNoTeam;
    if (reserved) close(team);
  }
  return create_with_own_numbers(call, parent, plan);
}

int Teams::create_with_own_numbers(const char* call, int parent, std::optional<Plan> plan) {
  const Members all = members(parent);
  const int team = plan ? reserve_any() : kNoTeam;
  std::vector<uint64_t> numbers(all.size);
  if (plan) numbers[all.rank] = team;
  highest(call, parent, numbers);
  if (const auto full = std::ranges::find(numbers, capacity_); full != numbers.end()) {
    if (plan && team != capacity_) release(team);
    fail(Errc::no_memory,
         "all {} teams of PE {} are in use; destroy some or raise ONESIDE_MAX_TEAMS",
         capacity_ - kFirstMadeTeam, all.pe(static_cast<int>(full - numbers.begin())));
  }
  if (plan) {
    std::vector<int> by_pe(bootstrap_.n_pes());
    for (int rank = 0; rank < all.size; ++rank)
      by_pe[all.pe(rank)] = static_cast<int>(numbers[rank]);
    for (const int pe : plan->pes) plan->shifts.push_back(by_pe[pe] - team);
    open(team, *plan);
  }
  holds_for_any(call, parent, false);  // Now every member has opened it.
  return team;
}

int Teams::split_strided(const char* call, int parent, int start, int stride, int size) {
  const Team team = on_cpu(parent);
  if (size == 1) stride = 1;
  // Programs make a team of each PE by passing its own rank, so that start need not match.
  const auto packed = [](int value, int place) {
    return size_t{static_cast<uint16_t>(value)} << 16 * place;
  };
  run(parent, {.kind = CollectiveKind::split,
               .bytes = packed(size == 1 ? 0 : start, 0) | packed(stride, 1) | packed(size, 2),
               .call = call});
  const int64_t last = start + int64_t{stride} * (int64_t{size} - 1);
  if (size < 1 || stride == 0 || std::min<int64_t>(start, last) < 0 ||
      std::max<int64_t>(start, last) >= team.members.size) {
    fail(Errc::invalid_argument, "start {}, stride {} and size {} do not pick PEs of a team of {}",
         start, stride, size, team.members.size);
  }
  return create(call, parent, plan(team.members, start, stride, size));
}

Teams::Grid Teams::split_2d(const char* call, int parent, int row_length) {
  const Team team = on_cpu(parent);
  const Members& all = team.members;
  run(parent, {.kind = CollectiveKind::split,
               .bytes = static_cast<uint32_t>(row_length),
               .root = 1,
               .call = call});
  if (row_length < 1) fail(Errc::invalid_argument, "xrange is {}; give 1 or more", row_length);
  const int width = std::min(row_length, all.size);
  const int x = all.rank % width;
  // Rows share no PE, so they are all made at once; so too the columns.
  const int row =
      create(call, parent, plan(all, all.rank - x, 1, std::min(width, all.size - all.rank + x)));
  try {
    return {row, create(call, parent, plan(all, x, width, divide_up(all.size - x, width)))};
  } catch (const Error&) {
    close(row);
    throw;
  }
}

int Teams::gather(const char* call, uint64_t id, int size, int rank) {
  const std::lock_guard lock(lobby_mutex_);
  const int spare = capacity_;
  std::memset(static_cast<void*>(&area(spare)), 0, slot_bytes_);
  const Plan found{rendezvous_.enter(call, id, size, rank), rank};
  lay_out(spare, found);
  holds_for_any(call, spare, false);  // Now every member has seen every other.
  rendezvous_.leave();
  return create(call, spare, found);
}

void Teams::destroy(int team) {
  if (team == kNoTeam) return;
  if (!exists(team)) fail_no_team(team);
  if (team < kFirstMadeTeam)
    fail(Errc::invalid_argument, "team {} is predefined and cannot be destroyed", team);
  // Nothing is on its way here: a member leaves a collective only with all that it was sent.
  close(team);
}

}  // namespace oneside
