// Locks, fairness, active sets and threads.

#include <sched.h>

#include <thread>
#include <vector>

#include "api/shmem/scenarios/scenario.hpp"

namespace oneside::testing {
namespace {

constexpr int kThreads = 3;

void in_threads(void (*body)(int thread)) {
  std::vector<std::jthread> threads;
  threads.reserve(kThreads);
  for (int thread = 0; thread < kThreads; ++thread) threads.emplace_back(body, thread);
}

SCENARIO_AT(SHMEM_THREAD_MULTIPLE, locks_exclude) {
  static long lock;
  static int count;
  constexpr int kRounds = 20;
  in_threads([](int thread) {
    for (int round = 0; round < kRounds; ++round) {
      if (thread != 0 || shmem_test_lock(&lock) != 0) shmem_set_lock(&lock);
      const int seen = shmem_int_g(&count, npes - 1);
      if (round % 4 == 0) sched_yield();
      shmem_int_p(&count, seen + 1, npes - 1);
      shmem_clear_lock(&lock);
    }
  });
  shmem_barrier_all();
  CHECK(shmem_int_g(&count, npes - 1) == npes * kThreads * kRounds && lock == 0);
}

// PE 0 holds the lock while the others join the queue one by one, from the last. It sees each join
// as a change of its own copy of the lock.
SCENARIO(locks_are_fair) {
  static long lock;
  static int may_ask;
  static int granted;
  if (me == 0) shmem_set_lock(&lock);
  shmem_barrier_all();
  CHECK(shmem_test_lock(&lock) == 1);
  shmem_barrier_all();
  if (me == 0) {
    for (int pe = npes - 1; pe > 0; --pe) {
      const long before = shmem_long_atomic_fetch(&lock, 0);
      shmem_int_atomic_set(&may_ask, 1, pe);
      shmem_long_wait_until(&lock, SHMEM_CMP_NE, before);
    }
    shmem_clear_lock(&lock);
  } else {
    shmem_int_wait_until(&may_ask, SHMEM_CMP_EQ, 1);
  }
  shmem_set_lock(&lock);
  CHECK(shmem_int_atomic_fetch_inc(&granted, 0) == npes - 1 - me);
  shmem_clear_lock(&lock);
}

SCENARIO(any_starves_no_word) {
  static int words[2][4];
  unsigned found[2] = {};
  for (int i = 0; i < 400; ++i) {
    found[0] |= 1U << shmem_int_test_any(words[0], 4, nullptr, SHMEM_CMP_EQ, 0);
    found[1] |= 1U << shmem_int_wait_until_any(words[1], 4, nullptr, SHMEM_CMP_EQ, 0);
  }
  CHECK(found[0] == 15 && found[1] == 15);
}

// One pSync serves sets that overlap, with nothing between the calls.
SCENARIO(active_sets_share_a_sync) {
  static long sync[SHMEM_BARRIER_SYNC_SIZE];
  static int arrivals;
  int expected = 0;
  for (int log_stride = 0; log_stride < 3; ++log_stride) {
    for (int start = 0; start < npes; ++start) {
      for (int size = 1; start + ((size - 1) << log_stride) < npes; ++size) {
        const int rank = (me - start) >> log_stride;
        if (me < start || rank >= size || start + (rank << log_stride) != me) continue;
        for (int other = 0; other < size; ++other) {
          shmem_int_atomic_inc(&arrivals, start + (other << log_stride));
        }
        shmem_barrier(start, log_stride, size, sync);
        expected += size;
        CHECK(shmem_int_test(&arrivals, SHMEM_CMP_GE, expected) == 1);
        for (const long word : sync) CHECK(word == SHMEM_SYNC_VALUE);
      }
    }
  }
}

// At this level each pSync has a team. PE 0 fills its cache alone, so the others still have room.
SCENARIO_AT(SHMEM_THREAD_MULTIPLE, active_sets_outnumber_their_cache) {
  constexpr int kSets = 300;
  static long syncs[kSets][SHMEM_REDUCE_SYNC_SIZE];
  static int work[SHMEM_REDUCE_MIN_WRKDATA_SIZE];
  static int mine;
  static int sum;
  const auto sum_over_all = [](int index) {
    mine = index + me;
    shmem_int_sum_to_all(&sum, &mine, 1, 0, 0, npes, work, syncs[index]);
    CHECK(sum == index * npes + npes * (npes - 1) / 2);
  };
  sum_over_all(0);
  for (int index = 0; me == 0 && index < kSets; ++index) shmem_barrier(0, 0, 1, syncs[index]);
  for (int round = 0; round < 30; ++round) sum_over_all(round % 3);
  // None of that has used up the program's teams.
  shmem_team_t team = SHMEM_TEAM_INVALID;
  CHECK(shmem_team_split_strided(SHMEM_TEAM_WORLD, 0, 1, npes, nullptr, 0, &team) == 0);
}

SCENARIO_AT(SHMEM_THREAD_MULTIPLE, threads_run_collectives_at_once) {
  static shmem_team_t teams[kThreads];
  static long total;
  constexpr int kRounds = 15;
  for (shmem_team_t& team : teams) {
    CHECK(shmem_team_split_strided(SHMEM_TEAM_WORLD, 0, 1, npes, nullptr, 0, &team) == 0);
  }
  in_threads([](int thread) {
    static long sync[kThreads][SHMEM_SYNC_SIZE];
    static long work[kThreads][SHMEM_REDUCE_MIN_WRKDATA_SIZE];
    static long values[kThreads];
    static long gathered[kThreads][8];
    long& value = values[thread];
    shmem_ctx_t ctx;
    CHECK(shmem_team_create_ctx(teams[thread], SHMEM_CTX_PRIVATE, &ctx) == 0);
    for (int round = 0; round < kRounds; ++round) {
      value = 100 * thread + round;
      shmem_long_sum_to_all(&value, &value, 1, 0, 0, npes, work[thread], sync[thread]);
      CHECK(value == (100L * thread + round) * npes);
      value += me;
      CHECK(shmem_long_collect(teams[thread], gathered[thread], &value, 1) == 0);
      CHECK(gathered[thread][next] == value - me + next);
      shmem_ctx_long_atomic_inc(ctx, &total, 0);
    }
    shmem_ctx_destroy(ctx);
  });
  shmem_barrier_all();
  CHECK(shmem_long_g(&total, 0) == npes * kThreads * kRounds);
}

}  // namespace
}  // namespace oneside::testing
