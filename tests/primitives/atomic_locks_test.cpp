#include "oneside/primitives/atomic_locks.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>
#include <random>

#include "primitives/thread_job.hpp"

namespace oneside::testing {
namespace {

AtomicLocks locks_of(ThreadJob& job, int pe, int pes) {
  return {job.source(pe).local, job.source(pe).stride, pe, pes};
}

TEST(AtomicLocks, EveryOperationDoesWhatTheProcessorsDoes) {
  ThreadJob job(1, AtomicLocks::bytes(1));
  auto* const locked = reinterpret_cast<uint64_t*>(job.dest(0).local);
  uint64_t native = 0;
  std::mt19937_64 dice(1);
  for (int i = 0; i < 2000; ++i) {
    const auto op = static_cast<AtomicOp>(2 + dice() % 6);
    const uint8_t width = dice() % 2 == 0 ? 4 : 8;
    // A narrow operand may come with its sign extended.
    const uint64_t matching = native ^ (width == 4 ? dice() << 32 : 0);
    const Atomic atomic{op, width, dice(), dice() % 2 == 0 ? matching : dice()};
    ASSERT_EQ(locks_of(job, 0, 1).apply(atomic, locked), apply(atomic, &native)) << i;
    ASSERT_EQ(*locked, native) << i;
  }
}

TEST(AtomicLocks, ThreadsOfEveryPeDrawEachTicketOnce) {
  constexpr int kPes = 3;
  constexpr int kThreads = 2;
  constexpr int kDraws = 150;
  ThreadJob job(kPes, AtomicLocks::bytes(kPes));
  std::vector<uint64_t> drawn(kPes * kThreads * kDraws);
  job.run([](int) { return unsigned{kThreads}; },
          [&](int pe, Threads group) {
            for (int i = 0; i < kDraws; ++i) {
              drawn[(pe * kThreads + group.rank()) * kDraws + i] =
                  locks_of(job, pe, kPes).apply({AtomicOp::add, 8, 1}, job.dest(1).local);
            }
          });
  std::ranges::sort(drawn);
  std::vector<uint64_t> all(drawn.size());
  std::iota(all.begin(), all.end(), 0);
  EXPECT_EQ(drawn, all);
}

}  // namespace
}  // namespace oneside::testing
