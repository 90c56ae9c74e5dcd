#pragma once

#include <functional>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "collectives/team_topology.hpp"
#include "heap/shared_segment.hpp"
#include "oneside/primitives/collective.hpp"
#include "runtime/team_rendezvous.hpp"

namespace oneside {

// The predefined teams have NVSHMEM's numbers.
inline constexpr int kNoTeam = -1;
inline constexpr int kWorldTeam = 0;
inline constexpr int kSharedTeam = 1;
inline constexpr int kNodeTeam = 2;
inline constexpr int kSameNodeRankTeam = 3;
inline constexpr int kFirstMadeTeam = 6;

/// The teams that this PE is in. A team is a number and a TeamArea in host memory. A GPU job has a
/// second area on the GPU, and uses this one to allocate and to split. Members have the same number
/// for a team if one was free on them all, and otherwise each has its own.
///
/// Making a team involves only the parent's members, so the areas are set aside at the start.
/// Threads may make teams from different parents at once.
class Teams {
 public:
  /// Collective, with the same arguments everywhere. `node_size` is 0 for one node.
  Teams(Bootstrap& bootstrap, int most_teams, int node_size);

  /// For a job of several islands, before any collective. `network` serves host memory.
  void connect(Network& network);

  /// One more than the highest number that a team can have.
  int capacity() const { return capacity_; }
  bool exists(int team) const {
    return team >= 0 && team < capacity_ && load(area(team).shape.size) != 0;
  }

  /// Throws, naming the mistake, unless the team exists.
  Team on_cpu(int team) const {
    if (!exists(team)) fail_no_team(team);
    return {&area(team), static_cast<int64_t>(segment_.stride())};
  }
  Members members(int team) const { return on_cpu(team).members; }
  Members members_or_none(int team) const { return exists(team) ? members(team) : Members::none(); }

  /// The number that `member` has for the team.
  int number_on(int team, int member) const;
  /// Sets the reaches of the team's area in other memory, where areas lie `spacing` apart.
  void set_reaches(int team, TeamArea& copy, int64_t stride, int64_t spacing) const;

  /// In host memory, by the team that has or last had this number.
  uint32_t steps_taken(int team) const { return load(area(team).steps_taken); }
  /// The same for collectives on GPU memory that span islands.
  uint32_t gpu_steps_taken(int team) const;
  /// Runs a collective on host memory, on the calling thread.
  void run(int team, const Collective& call) const;
  /// For a team that spans islands: its members in collectives on GPU memory, which may run at the
  /// same time as those on host memory.
  const network::TeamTopology& gpu_topology(int team) const { return topologies_[team].back(); }

  /// The team whose area in host memory holds `address`, or kNoTeam.
  int owner_of(const void* address) const;
  /// The step at which the present collective began, if `address` is where an island's members of
  /// a wider team meet.
  std::optional<uint32_t> first_step_at(const void* address) const;
  /// Whether such an address is for the team's collectives on GPU memory.
  bool is_for_gpu(const void* address) const;

  // These are collective over `parent`, and give kNoTeam on the PEs that are left out. They throw
  // on all members or on none.
  int split_strided(const char* call, int parent, int start, int stride, int size);
  struct Grid {
    int row;
    int column;
  };
  Grid split_2d(const char* call, int parent, int row_length);

  /// Collective over the `size` PEs that pass the same `id`, each with its own `rank`.
  int gather(const char* call, uint64_t id, int size, int rank);

  /// Collective over `team`, on the CPUs: each of `values` becomes the highest that any member has.
  void highest(const char* call, int team, std::span<uint64_t> values) const {
    reduce(call, team, Operator::max, values);
  }

  void destroy(int team);

  /// What the program asked for when it made the team; it has no other effect.
  int contexts(int team) const { return contexts_.at(team); }
  void set_contexts(int team, int count) { contexts_.at(team) = count; }

  /// Has `mirror` called for every team there is, and for each new one before any member uses it.
  void mirror_with(std::function<void(int team, const TeamArea& area)> mirror);

 private:
  /// This PE's place in a team that is to be.
  struct Plan {
    std::vector<int> pes;
    int rank;
    /// By rank: each member's number for the team, less this PE's. Empty if all are 0.
    std::vector<int> shifts{};
  };

  [[noreturn]] static void fail_no_team(int team);
  TeamArea& area(int team) const {
    return *reinterpret_cast<TeamArea*>(areas_ + team * slot_bytes_);
  }
  TeamArea* island_areas(int team) const {
    return reinterpret_cast<TeamArea*>(areas_ + team * slot_bytes_ +
                                       TeamArea::bytes(inbox_packets_));
  }
  std::optional<Plan> plan(const Members& parent, int start, int stride, int size) const;
  void describe(TeamArea& area, const Plan& plan) const;
  void open_predefined(int node_size);
  void lay_out(int team, const Plan& plan);
  void lay_out_islands(int team, const Plan& plan);
  void open(int team, const Plan& plan);
  void close(int team);
  void run_across_islands(int team, const network::TeamTopology& topology,
                          const Collective& call) const;
  bool has_one_number(int team) const;
  void reduce_with_own_numbers(int team, const Collective& call) const;
  void reduce(const char* call, int team, Operator op, std::span<uint64_t> values) const;
  bool holds_for_any(const char* call, int team, bool condition) const;
  int lowest_free_on_members(const char* call, int parent, bool is_member) const;
  bool reserve(int team);
  int reserve_any();
  void release(int team);
  int create(const char* call, int parent, const std::optional<Plan>& plan);
  int create_with_own_numbers(const char* call, int parent, std::optional<Plan> plan);

  const Bootstrap& bootstrap_;
  int capacity_;
  uint32_t inbox_packets_;
  size_t slot_bytes_;
  SharedSegment segment_;
  char* areas_;
  TeamRendezvous rendezvous_;
  std::mutex lobby_mutex_;
  mutable std::mutex taken_mutex_;
  std::vector<bool> taken_;
  std::vector<int> contexts_;
  Network* network_ = nullptr;
  /// By team: for host and for GPU memory if it spans islands, else none.
  std::vector<std::vector<network::TeamTopology>> topologies_;
  std::function<void(int, const TeamArea&)> mirror_;
};

}  // namespace oneside
