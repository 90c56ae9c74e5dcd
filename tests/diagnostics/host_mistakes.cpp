// Mistakes in host calls, and legal programs that look like them.

#include <vector>

#include "diagnostics/scenario.hpp"

namespace scenario {
namespace {

nvshmem_team_t copy_of_world() {
  nvshmem_team_t team = NVSHMEM_TEAM_INVALID;
  nvshmem_team_split_strided(NVSHMEM_TEAM_WORLD, 0, 1, n_pes, nullptr, 0, &team);
  return team;
}

}  // namespace

SCENARIO(raw_before_init) { nvshmem_barrier_all(); }

SCENARIO(raw_after_finalize) {
  nvshmem_init();
  const int pe = nvshmem_my_pe();
  nvshmem_finalize();
  expect(nvshmem_my_pe() == pe && nvshmem_n_pes() == 2, "the place in the last job");
  nvshmem_malloc(8);
}

SCENARIO(bad_pe) { nvshmem_uint64_p(words(), 1, n_pes); }

SCENARIO(not_symmetric) {
  uint64_t local = 0;
  if (me == 1) nvshmem_uint64_p(&local, 1, 0);
}

SCENARIO(double_free) {
  uint64_t* const word = words();
  nvshmem_free(word);
  nvshmem_free(word);
}

SCENARIO(free_in_barrier) {
  uint64_t* const word = words();
  mark_time();
  if (me == 1) nvshmem_free(word);
  nvshmem_barrier_all();
}

SCENARIO(finalize_in_barrier) {
  if (me != 1) nvshmem_barrier_all();
}

SCENARIO(different_allocations) {
  mark_time();
  nvshmem_malloc(me == 2 ? 2048 : 1024);
}

SCENARIO(different_frees) {
  const std::vector both{words(), words()};
  nvshmem_free(both[me == 0 ? 0 : 1]);
}

/// PE 0 gives `argument` words and the others one more.
SCENARIO(different_counts) {
  uint64_t* const data = words(argument + 1);
  mark_time();
  nvshmem_uint64_sum_reduce(NVSHMEM_TEAM_WORLD, data, data, argument + (me == 0 ? 0 : 1));
}

SCENARIO(different_operators) {
  uint64_t* const data = words();
  (me == 0 ? nvshmem_uint64_max_reduce : nvshmem_uint64_sum_reduce)(NVSHMEM_TEAM_WORLD, data, data,
                                                                    1);
}

SCENARIO(different_roots) {
  uint64_t* const data = words();
  nvshmem_uint64_broadcast(copy_of_world(), data, data, 1, me == 0 ? 0 : 1);
}

/// With `argument` words.
SCENARIO(different_buffers) {
  const std::vector both{words(argument), words(argument)};
  uint64_t* const data = both[me == 1 ? 1 : 0];
  nvshmem_uint64_sum_reduce(NVSHMEM_TEAM_WORLD, data, data, argument);
}

SCENARIO(alltoall_in_place) {
  uint64_t* const data = words(n_pes * argument);
  nvshmemx_uint64_alltoall_on_stream(NVSHMEM_TEAM_WORLD, data, data, argument, nullptr);
}

/// Each PE has its own number for the team. With an argument, PE 1 leaves instead.
SCENARIO(different_roots_and_team_numbers) {
  uint64_t* const data = words();
  std::vector<nvshmem_team_t> teams(256);
  for (nvshmem_team_t& team : teams) team = copy_of_world();
  nvshmem_team_destroy(teams[me]);
  const nvshmem_team_t team = copy_of_world();
  if (argument != 0 && me == 1) std::exit(0);
  nvshmem_uint64_broadcast(team, data, data, 1, me == 0 ? 0 : 1);
}

SCENARIO(different_splits) {
  nvshmem_team_t team = NVSHMEM_TEAM_INVALID;
  nvshmem_team_split_strided(NVSHMEM_TEAM_WORLD, 0, 1, me == 0 ? 2 : 3, nullptr, 0, &team);
}

/// Each PE's threads wait in different collectives at once, and PE 0 is slow in each.
SCENARIO(threads_on_their_own_teams) {
  uint64_t* const data = words();
  const nvshmem_team_t first = copy_of_world();
  const nvshmem_team_t second = copy_of_world();
  std::thread other([=] {
    if (me == 0) sleep_ms(1200);
    nvshmem_uint64_sum_reduce(first, data, data, 1);
  });
  if (me == 1) sleep_ms(1200);
  nvshmem_barrier(second);
  other.join();
}

// These need --check.

SCENARIO(overrun) {
  uint64_t* const data = words(32);
  words(32);
  if (me == 1) nvshmem_uint64_p(data + 32, 1, 0);
}

SCENARIO(long_get) {
  uint64_t* const data = words(4);
  std::vector<uint64_t> local(5);
  if (me == 1) nvshmem_uint64_get(local.data(), data, 5, 0);
}

SCENARIO(short_destination) {
  uint64_t* const dest = words(n_pes - 1);
  nvshmem_uint64_fcollect(NVSHMEM_TEAM_WORLD, dest, words(), 1);
}

SCENARIO(use_after_free) {
  uint64_t* const data = words();
  nvshmem_free(data);
  words();
  if (me == 1) nvshmem_uint64_atomic_inc(data + 1, 0);
}

SCENARIO(two_threads_in_a_team) {
  if (me == 0) sleep_for_ever();
  std::thread other(nvshmem_barrier_all);
  nvshmem_barrier_all();
  other.join();
}

SCENARIO(fill_the_limit) {
  for (int round = 0; round < 3; ++round) {
    void* const all = nvshmem_malloc(argument);
    expect(all != nullptr, "the whole heap");
    nvshmem_free(all);
  }
}

}  // namespace scenario
