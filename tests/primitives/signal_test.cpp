#include <gtest/gtest.h>

#include <algorithm>

#include "oneside/primitives/transfer.hpp"
#include "oneside/primitives/wait.hpp"
#include "primitives/thread_job.hpp"

namespace oneside::testing {
namespace {

WaitSet at_least(const uint64_t& word, uint64_t value) {
  return {&word, 1, 8, false, Compare::at_least, value};
}

TEST(Signals, NeverOvertakeTheirData) {
  ThreadJob job(2, 1000);
  uint64_t signals[2] = {};
  job.run(mixed_threads, [&](int me, Threads group) {
    for (unsigned round = 1; round <= 200; ++round) {
      const size_t bytes = 1 + round * 37 % 999;
      const auto receive = [&] {
        wait_word(at_least(signals[me], round));
        const char* const got = job.dest(me).local;
        EXPECT_EQ(static_cast<size_t>(std::count(got, got + bytes, static_cast<char>(round))),
                  bytes);
      };
      if (me == 1) receive();
      if (group.rank() == 0) std::fill_n(job.source(me).local, bytes, static_cast<char>(round));
      const bool add = round % 2 == 0;
      put_with_signal(group, job.dest(1 - me).local, job.source(me).local, bytes,
                      {&signals[1 - me], add ? 1 : round, add});
      if (me == 0) receive();
    }
  });
}

TEST(Atomics, LoseNoUpdate) {
  ThreadJob job(4, 0);
  alignas(8) uint32_t added = 0;
  uint64_t swapped = 0;
  job.run(one_thread, [&](int, Threads) {
    for (int i = 0; i < 2000; ++i) {
      apply({AtomicOp::add, 4, 3}, &added);
      uint64_t seen = 0;
      for (uint64_t tried = 1; tried != seen;) {
        tried = seen;
        seen = apply({AtomicOp::compare_swap, 8, tried + 1, tried}, &swapped);
      }
    }
  });
  EXPECT_EQ(added, 24000U);
  EXPECT_EQ(swapped, 8000U);
}

TEST(Waits, CompareWithTheSignOfTheirType) {
  const int16_t words[3] = {-5, 0, 7};
  size_t found[3] = {};
  WaitSet set{words, 3, 2, true, Compare::less, to_bits(int16_t{1})};
  EXPECT_EQ(test_some(set, found), 2U);
  set.is_signed = false;
  ASSERT_EQ(test_some(set, found), 1U);
  EXPECT_EQ(found[0], 1U);
}

TEST(Waits, AnyLooksRoundTheSetFromItsStart) {
  const uint32_t words[4] = {1, 0, 1, 0};
  const WaitSet set{words, 4, 4, false, Compare::equal, 1};
  EXPECT_EQ(wait_any(set, 1), 2U);
  EXPECT_EQ(wait_any(set, 3), 0U);
}

TEST(Waits, AnEmptySetNeverBlocks) {
  const uint32_t words[2] = {};
  const int excluded[2] = {1, 1};
  const WaitSet set{words, 2, 4, false, Compare::equal, 1, nullptr, excluded};
  wait_all(set);
  EXPECT_TRUE(test_all(set));
  EXPECT_EQ(wait_any(set), kNoIndex);
  EXPECT_EQ(wait_some(set, nullptr), 0U);
}

}  // namespace
}  // namespace oneside::testing
