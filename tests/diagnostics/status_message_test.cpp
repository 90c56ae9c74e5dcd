#include "diagnostics/status_message.hpp"

#include <gtest/gtest.h>

namespace oneside {
namespace {

/// Of PE 5 in a barrier of 8 PEs.
StatusUpdate update_with_one_wait() {
  StatusUpdate update{};
  update.pe = 5;
  update.sent = Clock::now();
  update.state.liveness = PeLiveness::present;
  update.state.snapshot.count = 1;
  Wait& wait = update.state.snapshot.listed[0];
  wait.call = {"nvshmem_barrier_all"};
  wait.subject = {"barrier"};
  wait.step = {0, 0, 7, false, true, PeSet({8, 5, 0, 1, nullptr})};
  wait.threads = 1;
  return update;
}

TEST(StatusMessage, CarriesOnlyWhatIsInUse) {
  const StatusUpdate sent = update_with_one_wait();
  const StatusMessage message = StatusMessage::of(sent);
  EXPECT_LT(message.body.size(), 144);

  const StatusUpdate got = message.update().value_or(StatusUpdate{});
  EXPECT_EQ(got.pe, 5);
  EXPECT_EQ(got.sent, sent.sent);
  EXPECT_EQ(got.state.liveness, PeLiveness::present);
  ASSERT_EQ(got.state.snapshot.waits().size(), 1);
  const Wait& wait = got.state.snapshot.listed[0];
  EXPECT_EQ(wait.call.view(), "nvshmem_barrier_all");
  EXPECT_TRUE(wait.at_step_of(sent.state.snapshot.listed[0]));
}

TEST(StatusMessage, CarriesAFullUpdate) {
  StatusUpdate sent = update_with_one_wait();
  sent.final_steps.back() = {3, UINT32_MAX};
  sent.state.snapshot.count = WaitSnapshot::kMostWaits;
  Wait& last = sent.state.snapshot.listed.back();
  last.subject = {std::string(200, 'x')};
  const std::array<uint16_t, 3> pes{0, 1, PeSet::kPlaces - 1};
  const MemberList list{pes.data(), {}};
  last.step.members = PeSet({3, 0, 0, 0, &list});

  const StatusUpdate got = StatusMessage::of(sent).update().value_or(StatusUpdate{});
  EXPECT_EQ(got.final_steps.back().for_gpu, UINT32_MAX);
  EXPECT_EQ(got.state.snapshot.listed.back().subject, last.subject);
  EXPECT_EQ(got.state.snapshot.listed.back().step.team, -1);
  EXPECT_EQ(got.state.snapshot.listed.back().step.members, last.step.members);
}

TEST(StatusMessage, RefusesABodyOfTheWrongLength) {
  StatusMessage message = StatusMessage::of(update_with_one_wait());
  EXPECT_FALSE(message.abort_reason());
  message.body.emplace_back();
  EXPECT_FALSE(message.update());
  message.body.pop_back();
  while (!message.body.empty()) {
    message.body.pop_back();
    EXPECT_FALSE(message.update()) << message.body.size();
  }
  // The first field is an int, and claims five bytes.
  message.body.assign(64, std::byte{0});
  message.body[0] = std::byte{5};
  EXPECT_FALSE(message.update());
}

}  // namespace
}  // namespace oneside
