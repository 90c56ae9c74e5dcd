#include "diagnostics/report.hpp"

#include <gmock/gmock.h>

#include <numeric>

namespace oneside {
namespace {

TEST(ControlMessage, GivesAProcessNumberOnlyOnceThePeHasToldIt) {
  PeState state{};
  EXPECT_EQ(name_process(state), "a process");
  state.host = {"node2"};
  EXPECT_EQ(name_process(state), "a process on node2");
  state.pid = 4711;
  EXPECT_EQ(name_process(state), "process 4711 on node2");
}

/// The report on a job of the largest size, in which all `members` but the first and the last wait
/// in a barrier.
std::string report_on(const std::vector<uint16_t>& members) {
  const MemberList list{members.data(), {}};
  const PeSet set({static_cast<int>(members.size()), 0, 0, 0, &list});
  std::vector<PeState> pes(kMaxPes, {PeLiveness::finished, 0, 0, {"far"}, 'S', {}});
  for (const int pe : std::span(members).subspan(1, members.size() - 2)) {
    pes[pe].liveness = PeLiveness::present;
    pes[pe].snapshot.when = Clock::now() - update_period(kMaxPes);
    pes[pe].snapshot.count = 1;
    pes[pe].snapshot.listed[0].step = {0, 0, 7, false, false, set};
  }
  return hang_report(pes);
}

TEST(HangReport, TellsWhoIsMissingInTheLargestJob) {
  std::vector<uint16_t> world(kMaxPes);
  std::iota(world.begin(), world.end(), 0);
  const std::string report = report_on(world);
  EXPECT_THAT(report, ::testing::ContainsRegex("PEs 1-16382, .*; not arrived: PEs 0, 16383$"));
  EXPECT_THAT(report, ::testing::Not(::testing::HasSubstr("no status update")));
  EXPECT_THAT(report_on({16383, 15, 63, 31}), ::testing::EndsWith("; not arrived: PEs 31, 16383"));
  EXPECT_THAT(report_on({0, 1, 2, 16383}), ::testing::EndsWith("; not arrived: 2 of its 4 PEs"));
}

TEST(PeSet, TellsApartSetsThatItCannotList) {
  const auto set_of = [](const std::vector<uint16_t>& pes) {
    const MemberList list{pes.data(), {}};
    return PeSet({static_cast<int>(pes.size()), 0, 0, 0, &list});
  };
  EXPECT_EQ(set_of({0, 1, 5000, 16383}), set_of({5000, 16383, 1, 0}));
  EXPECT_NE(set_of({0, 1, 5000, 16383}), set_of({0, 1, 5001, 16383}));
  EXPECT_EQ(set_of({9000, 5000, 1000}), PeSet({3, 0, 1000, 4000, nullptr}));
}

}  // namespace
}  // namespace oneside
