#include <fmt/core.h>

#include "bootstrap/launchers/among_hosts.hpp"

// How jobs on several nodes end and hang. No launcher helps: the PEs must find out themselves.

namespace oneside::testing {
namespace {

using ::testing::MatchesRegex;

struct Abort {
  const char* name;
  const char* hosts;  ///< Of each PE.
  const char* job;
  const char* statuses;  ///< A regular expression, as is the next.
  const char* says;      ///< All that the whole job says, less "oneside: ".
};

void PrintTo(const Abort& expected, std::ostream* out) { *out << expected.job; }

/// h10 is a child of h2, and so reaches the root only through it.
constexpr const char* kTwoLevels = "h1 h2 h3 h4 h5 h6 h7 h8 h9 h10";

// clang-format off
const std::vector<Abort> kAborts{
  {"APeIsKilled", "h1 h1 h2 h2", "host_scenarios killed 3", "1 1 1 137",
   R"(PE 3 \(process [0-9]+\) crashed or was killed)"},
  // It may be killed before its first update has told the others its process's number.
  {"ANodesOnlyPeIsKilled", "h1 h2 h3", "host_scenarios killed 1", "1 137 1",
   R"(PE 1 \((process [0-9]+|a process) on h2\) crashed or was killed)"},
  {"AnExitStatusSpreads", "h1 h2 h2", "host_scenarios exit_3 0", "3 3 3", "PE 0 exited with status 3"},
  {"GlobalExitCrossesTheTree", kTwoLevels, "host_scenarios global_exit_7 9", "7( 7){9}",
   R"(PE 9 called nvshmem_global_exit\(7\))"},
  {"GlobalExitEverywhereIsSaidOnce", "h1 h2 h2 h3", "host_scenarios all_global_exit", "9 9 9 9",
   R"(PE . called nvshmem_global_exit\(9\))"},
  {"TheRootMayLeaveEarly", "h1 h2 h3", "host_scenarios leave_quietly 0", "0 0 0", ""},
  {"ADesertedBarrier", "h1 h1 h2", "host_scenarios desert_barrier 2", "1 1 [01]",
   "PE 2 exited without finalizing, but PE . waits for it in nvshmem_barrier_all.*"},
  {"CollectivesDiffer", "h1 h2 h3", "host_scenarios free_in_barrier", "1 1 1", ".*collectives differ.*"},
  {"ATimeout", "h1 h1 h2 h3 h3", "env ONESIDE_TIMEOUT=1 host_scenarios erased_signal", "1 1 1 1 1",
   "a wait has lasted .* s, past the timeout, so the job was ended:\n"
   "  PEs 0, 3-4, for .* s: in nvshmem_barrier_all .*; not arrived: PEs 1-2\n"
   "  PE 1, for .* s: in nvshmem_signal_wait_until, waiting for .* >= 5; it is 0\n"
   R"(  PE 2 \(process [0-9]+ on h2\): not waiting in Oneside; asleep after nvshmem_barrier_all)"},
  {"OneHangReport", "h1 h2 h3", "env ONESIDE_HANG_REPORT=1 host_scenarios late 3500", "0 0 0",
   "a wait has lasted .* s:\n  PE 0 .*on h1.*not waiting.*\n  PEs 1-2, .*not arrived: PE 0"},
};
// clang-format on

/// Those that `spread` has printed.
std::string statuses_in(const std::string& output) {
  std::string statuses;
  std::istringstream lines(output);
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with("status ")) statuses += line.substr(statuses.empty() ? 7 : 6);
  }
  return statuses;
}

void expect_said_once(const std::string& said, const std::string& pattern) {
  EXPECT_THAT(said, MatchesRegex(pattern.empty() ? "" : "oneside: " + pattern + "\n"));
  EXPECT_EQ(said.find("oneside: ", 1), std::string::npos) << said;
}

class Aborts : public AmongHosts, public ::testing::WithParamInterface<Abort> {};
INSTANTIATE_TEST_SUITE_P(AmongHosts, Aborts, ::testing::ValuesIn(kAborts),
                         [](const auto& test) { return test.param.name; });

TEST_P(Aborts, AreTheSameEverywhereAndSaidOnce) {
  const Abort& expected = GetParam();
  const Outcome job =
      start(among(expected.hosts == kTwoLevels ? 10 : 3,
                  fmt::format("spread '{}' {}; now >end", expected.hosts, expected.job)));
  EXPECT_THAT(statuses_in(job.out), MatchesRegex(expected.statuses));
  expect_said_once(job.err, expected.says);
  if (const size_t mark = job.out.rfind("at 1"); mark != std::string::npos) {
    EXPECT_LT(std::stol(file("end")) - std::stol(job.out.substr(mark + 3)), 10000) << "ms";
  }
}

TEST_F(AmongHosts, ANodeThatLosesItsInterfaceIsNamed) {
  const Outcome job = start(among(3, R"(export ONESIDE_PEER_TIMEOUT=2
    spread 'h1 h2 h3' sh -c 'exec host_scenarios wait_for_ever 2>err$RANK' >out &
    await 3 ready out; ip -netns h3 link set eth0 down; wait; cat out; cat err0 err1 >&2)"));
  EXPECT_EQ(statuses_in(job.out), "1 1 1");
  expect_said_once(job.err, "lost contact with PE 2 on h3: .* has not answered h1 for 2 s.*");
  expect_said_once(file("err2"), "lost contact with PE 0 on h1: .*");
}

TEST_F(AmongHosts, StoppedPesAndABriefCutAreNoLossAndInspectShowsThem) {
  const Outcome job = start(among(3, R"(export ONESIDE_PEER_TIMEOUT=3
    spread 'h1 h1 h2 h3' host_scenarios wait_for_ever >out &
    await 4 ready out; sleep 1; kill -STOP $(cat pid0 pid3)
    ip link set to-h2 nomaster; sleep 0.5; ip link set to-h2 master eth0
    sleep 4; oneside inspect $(cat pid2) >report
    kill -CONT $(cat pid0 pid3); kill -KILL $(cat pid1); wait; cat out)"));
  EXPECT_THAT(file("report"), HasSubstr("on h1): stopped by a signal or a debugger\n"));
  EXPECT_THAT(file("report"), HasSubstr("on h3): no status update from h3 lately"));
  EXPECT_THAT(file("report"),
              ::testing::ContainsRegex("PEs [-0-9, ]*, for .* in nvshmem_signal_wait_until"));
  EXPECT_EQ(statuses_in(job.out), "1 137 1 1");
  expect_said_once(job.err, "PE 1 .* crashed or was killed");
}

TEST_F(AmongHosts, APeThatExitsAtOnceStillServesOtherNodes) {
  const Outcome job = start(among(3, "spread 'h1 h2 h3' host_scenarios use_a_pe_that_exited 500"));
  EXPECT_EQ(statuses_in(job.out), "0 0 0") << job.err;
}

TEST_F(AmongHosts, NodesStayInTouchAfterTheRootsPeHasLeft) {
  const Outcome job = start(among(3, R"(
    spread 'h1 h2 h3' host_scenarios wait_without_pe 0 >out &
    await 2 ready out; sleep 0.5; kill -KILL $(cat pid2); wait; cat out)"));
  EXPECT_THAT(statuses_in(job.out), MatchesRegex("[01] 1 137"));
  expect_said_once(job.err, "PE 2 .* on h3. crashed or was killed");
}

TEST_F(AmongHosts, ACutIsNoticedAfterTheRootsPeHasLeft) {
  const Outcome job = start(among(3, R"(export ONESIDE_PEER_TIMEOUT=2
    spread 'h1 h2 h3' sh -c 'exec host_scenarios wait_without_pe 0 2>err$RANK' >out &
    await 2 ready out; sleep 0.5; ip link set to-h3 nomaster; wait; cat out; cat err0 err1 >&2)"));
  EXPECT_THAT(statuses_in(job.out), MatchesRegex("[01] 1 1"));
  expect_said_once(job.err, "lost contact with PE 2 on h3: .*");
}

}  // namespace
}  // namespace oneside::testing
