#include "runtime/active_sets.hpp"

#include "diagnostics/wait_sampler.hpp"
#include "platform/error.hpp"
#include "runtime/job.hpp"

namespace oneside {
namespace {

// A member's mark in its pSync. From the lowest bit: its team number, what it has learned of the
// members, the rounds that it has learned that in, and the set.
constexpr uint64_t kNumbersDiffer = uint64_t{1} << 15;
constexpr uint64_t kCacheFull = uint64_t{1} << 16;
constexpr uint64_t kRound = uint64_t{1} << 17;
constexpr int kSetShift = 21;

int number_in(uint64_t mark) { return static_cast<int>(mark % kNumbersDiffer); }

/// Never 0, which is SHMEM_SYNC_VALUE.
uint64_t id_of(const Members& set) {
  static_assert(kMaxPes <= 1 << 14);
  return set.start | static_cast<uint64_t>(set.step) << 14 | static_cast<uint64_t>(set.size) << 28;
}

}  // namespace

Members ActiveSets::members_of(const ActiveSet& set) const {
  const int log_stride = set.size == 1 ? 0 : set.log_stride;
  if (set.start < 0 || set.size < 1 || log_stride < 0 || log_stride > 30 ||
      set.start + (int64_t{set.size - 1} << log_stride) >= job_.n_pes()) {
    fail(Errc::invalid_argument,
         "PE_start {}, logPE_stride {} and PE_size {} do not pick PEs of a job of {}", set.start,
         set.log_stride, set.size, job_.n_pes());
  }
  const int rank = (job_.my_pe() - set.start) >> log_stride;
  if (rank < 0 || rank >= set.size || set.start + (rank << log_stride) != job_.my_pe()) {
    fail(Errc::invalid_argument,
         "this PE is not in the active set of PE_start {}, logPE_stride {} and PE_size {}; only "
         "members may call",
         set.start, set.log_stride, set.size);
  }
  return {set.size, rank, set.start, 1 << log_stride, nullptr};
}

ActiveSets::Lease ActiveSets::acquire(const char* call, const ActiveSet& set) {
  const Members members = members_of(set);
  job_.locate(set.sync, sizeof *set.sync);
  if (members.size == job_.n_pes() && !concurrent_) return {kWorldTeam, true};

  const std::pair<uint64_t, const long*> key{id_of(members), concurrent_ ? set.sync : nullptr};
  std::unique_lock lock(mutex_);
  if (const auto known = teams_.find(key); known != teams_.end()) return {known->second, true};
  const bool has_room = places_taken_++ < kMostCached;
  lock.unlock();
  const Lease lease = create(call, members, set.sync, has_room);
  lock.lock();
  if (lease.cached) {
    teams_.emplace(key, lease.team);
  } else {
    --places_taken_;
  }
  return lease;
}

ActiveSets::Lease ActiveSets::create(const char* call, const Members& members, long* sync,
                                     bool has_room) {
  job_.note_collective(call);
  Teams& teams = job_.teams();
  const int team = teams.reserve_for_set();
  if (team == kNoTeam) {
    fail(Errc::no_memory,
         "more than {} threads of this PE are in collectives of new active sets; use teams",
         Teams::kSetTeams - kMostCached);
  }
  char* const own_mark = job_.locate(sync, sizeof *sync).local;
  uint64_t mine = id_of(members) << kSetShift | (has_room ? 0 : kCacheFull) | team;
  complete_stores();
  store_word(own_mark, mine, sizeof *sync);

  const WaitInfo awaited = awaiting_other(
      job_, call, "the rest of the active set to make the same call with the same pSync");
  // Waits until `member` has had as many rounds as this one.
  const auto mark_of = [&](int member) {
    const Remote theirs = job_.remote_word(sync, sizeof *sync, members.pe(member));
    for (Backoff backoff;; backoff.again(awaited, 0)) {
      const uint64_t mark = job_.engine().atomic({call}, {AtomicOp::fetch, sizeof *sync}, theirs);
      // A mark of another set is for an earlier call that shares the pSync.
      if (mark >> kSetShift == id_of(members) && mark / kRound >= mine / kRound) return mark;
    }
  };
  // Each round doubles the members that this one knows of, so that it need not connect to all.
  for (int places = 1; places < members.size; places *= 2) {
    const uint64_t mark = mark_of(members.after(places));
    mine |= (mark & (kNumbersDiffer | kCacheFull)) | (number_in(mark) != team ? kNumbersDiffer : 0);
    mine += kRound;
    store_word(own_mark, mine, sizeof *sync);
  }
  std::vector<int> numbers(members.size, team);
  for (int member = 0; (mine & kNumbersDiffer) != 0 && member < members.size; ++member)
    numbers[member] = number_in(mark_of(member));
  complete_stores();
  teams.open_set(members, numbers);
  // After this, no member reads a mark.
  teams.run(team, {.kind = CollectiveKind::barrier, .call = call});
  store_word(own_mark, 0, sizeof *sync);
  return {team, (mine & kCacheFull) == 0};
}

void ActiveSets::release(const char* call, int team) {
  // Or a quick member, in its next call, could take a slow one's old mark for a new one.
  job_.teams().run(team, {.kind = CollectiveKind::barrier, .call = call});
  job_.teams().destroy(team);
}

}  // namespace oneside
