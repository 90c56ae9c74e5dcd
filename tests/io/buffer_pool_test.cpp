#include "platform/buffer_pool.hpp"

#include <gtest/gtest.h>

#include <future>

namespace oneside::testing {
namespace {

TEST(BufferPool, LendsEachBufferOnceAndTheLastReturnedFirst) {
  char memory[24];
  BufferPool pool(memory, 3, 8);
  BufferPool::Lease leases[] = {pool.acquire(), pool.try_acquire(), pool.acquire()};
  for (int i = 0; i < 3; ++i) EXPECT_EQ(leases[i].get() - memory, 8 * i);
  EXPECT_TRUE(pool.is_exhausted());
  EXPECT_FALSE(pool.try_acquire());
  leases[0].reset();
  leases[1].reset();
  EXPECT_FALSE(pool.is_exhausted());
  EXPECT_EQ(pool.acquire().get() - memory, 8);
}

TEST(BufferPool, AcquireWaitsForAReturn) {
  char memory[8];
  BufferPool pool(memory, 1, 8);
  std::shared_ptr<char> held = pool.acquire();
  auto next = std::async(std::launch::async, [&] { return pool.acquire().get() - memory; });
  EXPECT_EQ(next.wait_for(std::chrono::milliseconds(20)), std::future_status::timeout);
  held.reset();
  ASSERT_EQ(next.wait_for(std::chrono::seconds(60)), std::future_status::ready);
  EXPECT_EQ(next.get(), 0);
}

TEST(BufferPool, WithNoBuffersIsNeverExhausted) {
  BufferPool pool(nullptr, 0, 8);
  EXPECT_FALSE(pool.try_acquire());
  EXPECT_FALSE(pool.is_exhausted());
}

}  // namespace
}  // namespace oneside::testing
