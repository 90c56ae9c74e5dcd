#include "diagnostics/host_delay_queue.hpp"

#include <gmock/gmock.h>

#include <algorithm>
#include <future>

namespace oneside {
namespace {

using Kind = HostDelayQueue::Kind;

std::vector<bool> choices(uint64_t seed) {
  HostDelayQueue held(seed, [] {});
  std::vector<bool> chosen;
  for (int i = 0; i < 64; ++i) {
    chosen.push_back(held.chooses(Kind::update));
    held.hold({Kind::put, 1}, [] {});
  }
  return chosen;
}

TEST(HostDelayQueue, TheSeedAloneChoosesWhichAreHeld) {
  EXPECT_EQ(choices(1), choices(1));
  EXPECT_NE(choices(1), choices(2));
}

TEST(HostDelayQueue, AreShuffledButNeverAcrossAFence) {
  HostDelayQueue held(1, [] {});
  std::vector<int> order;
  for (int i = 0; i < 200; ++i) {
    if (i % 10 == 0) held.fence();
    held.hold({Kind::put, 1}, [&order, i] { order.push_back(i); });
  }
  held.complete_all();
  EXPECT_EQ(order.size(), 200U);
  EXPECT_FALSE(std::ranges::is_sorted(order));
  EXPECT_TRUE(std::ranges::is_sorted(order, {}, [](int i) { return i / 10; }));
}

TEST(HostDelayQueue, UpdatesOfOneWordStayInOrder) {
  HostDelayQueue held(1, [] {});
  std::vector<int> order;
  for (int i = 0; i < 50; ++i)
    held.hold({Kind::update, 1, &order}, [&order, i] { order.push_back(i); });
  held.make_way_for({Kind::get, 1, &order});
  EXPECT_EQ(order.size(), 50U);
  EXPECT_TRUE(std::ranges::is_sorted(order));
}

TEST(HostDelayQueue, AreCarriedOutWithNoFurtherCall) {
  std::promise<void> done;
  HostDelayQueue held(1, [] {});
  held.hold({Kind::get, 1}, [&] { done.set_value(); });
  EXPECT_EQ(done.get_future().wait_for(std::chrono::seconds(30)), std::future_status::ready);
}

}  // namespace
}  // namespace oneside
