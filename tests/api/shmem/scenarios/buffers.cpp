// The buffers of collectives: those that may overlap or differ, and those that may not.

#include <algorithm>
#include <numeric>
#include <string>
#include <vector>

#include "api/shmem/scenarios/scenario.hpp"

namespace oneside::testing {
namespace {

constexpr size_t kLarge = 3000;
long work_sync[SHMEM_SYNC_SIZE];

/// Calls the collective of that name on `team`, or on the active set of all PEs.
void call(const std::string& name, shmem_team_t team, long* dest, const long* source,
          size_t count) {
  const bool set = team == SHMEM_TEAM_INVALID;
  if (name == "broadcast") {
    set ? shmem_broadcast64(dest, source, count, 0, 0, 0, npes, work_sync)
        : void(shmem_broadcast(team, dest, source, count, 0));
  } else if (name == "collect") {
    set ? shmem_collect64(dest, source, count, 0, 0, npes, work_sync)
        : void(shmem_collect(team, dest, source, count));
  } else if (name == "fcollect") {
    set ? shmem_fcollect64(dest, source, count, 0, 0, npes, work_sync)
        : void(shmem_fcollect(team, dest, source, count));
  } else if (name == "alltoall") {
    set ? shmem_alltoall64(dest, source, count, 0, 0, npes, work_sync)
        : void(shmem_alltoall(team, dest, source, count));
  } else if (name == "alltoalls") {
    set ? shmem_alltoalls64(dest, source, 2, 2, count, 0, 0, npes, work_sync)
        : void(shmem_alltoalls(team, dest, source, 2, 2, count));
  } else {
    CHECK(name == "reduce");
    set ? shmem_long_sum_to_all(dest, source, count, 0, 0, npes, nullptr, work_sync)
        : void(shmem_sum_reduce(team, dest, source, count));
  }
}

long* words(size_t count) { return static_cast<long*>(shmem_calloc(count, sizeof(long))); }

/// A team of all PEs for which each has a number of its own.
shmem_team_t team_with_own_numbers() {
  std::vector<shmem_team_t> own(256);
  for (shmem_team_t& team : own) {
    CHECK(shmem_team_split_strided(SHMEM_TEAM_WORLD, me, 1, 1, nullptr, 0, &team) == 0);
  }
  shmem_team_destroy(own[me]);
  shmem_team_t all = SHMEM_TEAM_INVALID;
  CHECK(shmem_team_split_strided(SHMEM_TEAM_WORLD, 0, 1, npes, nullptr, 0, &all) == 0);
  return all;
}

// At this thread level even the active set of all PEs has a team of its own.

SCENARIO_AT(SHMEM_THREAD_MULTIPLE, buffers_that_may_overlap_or_differ) {
  long* const data = words(2 * npes * kLarge);
  for (const shmem_team_t team : {SHMEM_TEAM_WORLD, SHMEM_TEAM_INVALID, team_with_own_numbers()}) {
    for (const size_t count : {size_t{2}, kLarge}) {
      std::vector<long> all(npes * count);
      std::iota(all.begin(), all.end(), 1);
      for (const char* const name : {"collect", "fcollect"}) {
        // Some PEs are in place, some give private memory, and some another symmetric place.
        long* const sources[] = {data + me * count, &all[me * count], data + (npes + me) * count};
        std::fill_n(data, 2 * all.size(), 0);
        if (me % 3 != 1) std::copy_n(&all[me * count], count, sources[me % 3]);
        call(name, team, data, sources[me % 3], count);
        CHECK(std::equal(all.begin(), all.end(), data));
      }
      call("reduce", team, data, data, count);
      CHECK(data[0] == npes && data[count - 1] == npes * all[count - 1]);

      // Only the root's source is looked at.
      data[count - 1] = me + 7;
      call("broadcast", team, data, data + me % 2, count);
      CHECK(data[count - 1] == 7);

      // Interleaved elements do not overlap.
      for (size_t i = 0; i < all.size(); ++i) data[2 * i + 1] = me * all.size() + i;
      call("alltoalls", team, data, data + 1, count);
      for (size_t i = 0; i < all.size(); ++i) {
        CHECK(static_cast<size_t>(data[2 * i]) == i / count * all.size() + me * count + i % count);
      }
    }
  }
}

/// As the variables say, PE 0 passes a source that overlaps its dest, or another dest or source
/// than the other PEs.
SCENARIO_AT(SHMEM_THREAD_MULTIPLE, wrong_buffers) {
  const auto given = [](const char* variable) -> std::string {
    CHECK(getenv(variable) != nullptr);
    return getenv(variable);
  };
  const size_t count = given("SIZE") == "large" ? kLarge : 3;
  long* dest = words(2 * npes * count + 2);
  long* source = words(2 * npes * count + 2);
  if (me == 0 && given("WRONG") == "overlap") source = dest + 2;
  if (me == 0 && given("WRONG") == "dest") ++dest;
  if (me == 0 && given("WRONG") == "source") ++source;
  call(given("CALL"), given("OVER") == "set" ? SHMEM_TEAM_INVALID : SHMEM_TEAM_WORLD, dest, source,
       count);
  puts("returned");
  fflush(stdout);
}

}  // namespace
}  // namespace oneside::testing
