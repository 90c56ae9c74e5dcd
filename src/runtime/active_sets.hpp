#pragma once

#include <map>
#include <mutex>

#include "oneside/primitives/team.hpp"

namespace oneside {

class Job;

/// The PEs of one of OpenSHMEM 1.4's collectives, and its pSync.
struct ActiveSet {
  int start;
  int log_stride;
  int size;
  long* sync;
};

/// Makes a team of each active set at its first collective, and keeps it. Once any member has
/// kMostCached, a new set gets a team for each call.
///
/// The members find each other's team numbers in their pSyncs. A PE's pSync changes only while that
/// PE is in the call, so it can be used again at once, by any set.
class ActiveSets {
 public:
  static constexpr size_t kMostCached = 128;

  /// If threads of any PE may be in collectives at once, their pSyncs tell those apart, so a set is
  /// `concurrent` and has a team for each.
  ActiveSets(Job& job, bool concurrent) : job_(job), concurrent_(concurrent) {}

  /// Calls `body(team)`. Collective over `set`; throws unless this PE is in it.
  template <class Body>
  void with_team(const char* call, const ActiveSet& set, Body body) {
    const Lease lease = acquire(call, set);
    body(lease.team);
    if (!lease.cached) release(call, lease.team);
  }

 private:
  struct Lease {
    int team;
    bool cached;
  };

  Members members_of(const ActiveSet& set) const;
  Lease acquire(const char* call, const ActiveSet& set);
  Lease create(const char* call, const Members& members, long* sync, bool has_room);
  void release(const char* call, int team);

  Job& job_;
  bool concurrent_;
  std::mutex mutex_;
  std::map<std::pair<uint64_t, const long*>, int> teams_;
  size_t places_taken_ = 0;  ///< By those, and by sets that may yet join them.
};

}  // namespace oneside
