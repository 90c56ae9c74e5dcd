#include "oneside/primitives/copy_offer.hpp"

#include <gtest/gtest.h>

#include <array>
#include <thread>

#include "oneside/primitives/group.hpp"

namespace oneside::testing {
namespace {

void take(CopyOffer& offer) {
  if (!offer.enter()) return;
  offer.copy(Thread{});
  offer.leave(true);
}

TEST(CopyOffer, IsCopiedOnceAndNoFurtherThanItsEnd) {
  alignas(8) const std::array<char, 32> from{"abcdefghijklmnopqrstuvwxyz01234"};
  CopyOffer offer{};
  for (const uint32_t bytes : {1, 2, 4, 8, 24}) {
    alignas(8) std::array<char, 32> to{};
    offer.post(bytes, to.data(), from.data(), bytes);
    take(offer);
    EXPECT_TRUE(offer.is_done(bytes));
    EXPECT_EQ(to.data(), std::string(from.data(), bytes));
    to = {};
    take(offer);
    EXPECT_EQ(to[0], 0);
    offer.withdraw();
  }
}

TEST(CopyOffer, OnceWithdrawnIsDoneOrNeverWillBe) {
  CopyOffer offer{};
  const std::jthread taker([&](const std::stop_token& stop) {
    for (; !stop.stop_requested(); std::this_thread::yield()) take(offer);
  });
  static uint64_t from = 0;
  static uint64_t to = 0;
  uint64_t last_done = load(to);
  for (uint32_t number = 1; number <= 3000; ++number) {
    store(from, uint64_t{number});
    offer.post(number, reinterpret_cast<char*>(&to), reinterpret_cast<char*>(&from), sizeof to);
    if (number % 3 == 0) std::this_thread::yield();
    offer.withdraw();
    while (!offer.is_withdrawn(number)) std::this_thread::yield();
    if (offer.is_done(number)) last_done = number;
    ASSERT_EQ(load(to), last_done);
  }
}

}  // namespace
}  // namespace oneside::testing
