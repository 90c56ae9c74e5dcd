// What takes more than one command: other launchers, signals from outside, and `oneside inspect`.

#include "api/nvshmem/conformance.hpp"
#include "diagnostics/cases.hpp"

namespace oneside::testing {
namespace {

using ::testing::ContainsRegex;
using ::testing::EndsWith;
using ::testing::Not;

using GpuDiagnostics = Diagnostics;

/// Leaves the launcher in $launcher and one PE in $pe.
std::string hung_job(const char* program, const char* launcher = "oneside run -n 3") {
  return fmt::format(R"({} {} wait_for_ever >out 2>err &
    launcher=$!
    await 3 ready out
    pe=$(awk '{{ print $2; exit }}' out)
  )",
                     launcher, program);
}

constexpr const char* kMark = "date +'at %s%3N'\n";
constexpr const char* kMpirun =
    "OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 TMPDIR=$PWD "
    "mpirun.openmpi --oversubscribe -n 3";

TEST_F(Diagnostics, EveryPesOutputIsFlushed) {
  const Outcome outcome = start("oneside run -n 4 host_scenarios global_exit_7 1 | grep unflushed");
  EXPECT_THAT(sorted_lines(outcome.out), ElementsAre("unflushed 0", "unflushed 2", "unflushed 3"));
}

TEST_F(Diagnostics, WithoutALauncherAKilledPeEndsTheOthers) {
  for (const int victim : {0, 2}) {
    const Outcome outcome = start(
        fmt::format("without_launcher 4 host_scenarios killed {} | grep -v unflushed", victim));
    EXPECT_THAT(outcome.out, EndsWith(victim == 0 ? "status 137\nstatus 1\nstatus 1\nstatus 1\n"
                                                  : "status 1\nstatus 1\nstatus 137\nstatus 1\n"));
    EXPECT_THAT(outcome.err,
                ContainsRegex(fmt::format("PE {} .process [0-9]+. crashed or was killed", victim)));
  }
}

TEST_F(Diagnostics, WithoutALauncherEveryPePassesTheStatusOn) {
  for (const auto& [scenario, status, says] :
       {std::tuple{"exit_3", 3, "PE 1 exited with status 3"},
        {"global_exit_7", 7, "PE 1 called nvshmem_global_exit.7."},
        {"global_exit_0", 0, "PE 1 called nvshmem_global_exit.0."}}) {
    const Outcome outcome =
        start(fmt::format("without_launcher 3 host_scenarios {} 1 | grep -v unflushed", scenario));
    EXPECT_THAT(outcome.out, EndsWith(fmt::format("status {0}\nstatus {0}\nstatus {0}\n", status)));
    expect_to_say(outcome.err, says);
  }
}

TEST_F(Diagnostics, WithoutALauncherPe0MayLeaveEarly) {
  const Outcome outcome = start("without_launcher 3 host_scenarios leave_early 0 | sort");
  EXPECT_EQ(outcome.out, "done\ndone\nstatus 0\nstatus 0\nstatus 0\n");
  EXPECT_EQ(outcome.err, "");
}

TEST_F(Diagnostics, MpirunPassesTheStatusOnAndItsDeathEndsTheJob) {
  if (!installed("mpirun.openmpi")) GTEST_SKIP() << "Open MPI is not installed";
  const Outcome outcome =
      run(fmt::format("ONESIDE_CPU=1 {} host_scenarios global_exit_7 1", kMpirun));
  EXPECT_EQ(outcome.status, 7);
  EXPECT_THAT(outcome.err, HasSubstr("PE 1 called nvshmem_global_exit(7)"));
  EXPECT_EQ(
      start(hung_job("host_scenarios", kMpirun) + kMark + "kill -9 $launcher; await_gone").status,
      0);
}

TEST_F(Diagnostics, KillingTheLauncherEndsTheJob) {
  start(hung_job("host_scenarios") + kMark + "kill -9 $launcher; await_gone");
  expect_to_say(file("err"), "the launcher was killed, so the job was ended");
}

TEST_F(GpuDiagnostics, KillingTheLauncherEndsSpinningKernelsAndTheNextJobRuns) {
  const Outcome outcome =
      start(hung_job("kernel_scenarios") + "sleep 0.5; oneside inspect $launcher\n" + kMark +
            "kill -9 $launcher; await_gone");
  EXPECT_THAT(outcome.out, ContainsRegex("in a kernel, block .*allocation 1 .64 B. == 1; it is 0"));
  expect_to_say(file("err"), "the launcher was killed, so the job was ended");
  EXPECT_EQ(start("oneside run -n 2 host_scenarios ring").status, 0);
}

TEST_F(GpuDiagnostics, WithoutALauncherAKilledPeEndsSpinningKernels) {
  const Outcome outcome = start("without_launcher 2 kernel_scenarios killed");
  EXPECT_THAT(outcome.out, EndsWith("status 1\nstatus 137\n"));
  EXPECT_THAT(outcome.err, HasSubstr("crashed or was killed"));
  EXPECT_THAT(outcome.err, Not(HasSubstr("wrong")));
}

TEST_F(Diagnostics, TimeThatAJobSpendsStoppedIsNoWait) {
  const Outcome outcome = start(hung_job("host_scenarios", "oneside run --timeout 2 -n 3") + R"(
    sleep 0.3
    pes=$(awk '{ print $2 }' out)
    kill -STOP $pes; sleep 2.3; kill -CONT $pes; sleep 0.3
    kill $launcher; wait $launcher)");
  EXPECT_EQ(outcome.status, 143) << file("err");
}

TEST_F(Diagnostics, InspectListsAJobAndReportsOnItEvenWhenStopped) {
  const Outcome outcome = start(hung_job("host_scenarios") + R"(
    until oneside inspect $pe | grep -q 'PEs 0-2, for'; do sleep 0.05; done
    kill -STOP $pe
    until oneside inspect $launcher | tee report | grep -q stopped; do sleep 0.05; done
    oneside inspect | grep -E "^ *($(awk '{ print $2 }' out | paste -sd '|')) "
    kill -CONT $pe; kill $launcher; wait)");
  EXPECT_THAT(outcome.out,
              ::testing::MatchesRegex(" *[0-9]+ +3 +3  host_scenarios wait_for_ever\n"));
  EXPECT_THAT(file("report"), ContainsRegex("Job [0-9]+: host_scenarios wait_for_ever\n"));
  EXPECT_THAT(file("report"), HasSubstr("waiting for allocation 1 (64 B) == 1; it is 0"));
}

TEST_F(Diagnostics, InspectRefusesWhatIsNoJob) {
  const Outcome outcome = start("oneside inspect $$");
  EXPECT_EQ(outcome.status, 2);
  expect_to_say(outcome.err, "process [0-9]+ is in no running job of yours.*");
  EXPECT_EQ(start("oneside inspect minus").status, 2);
}

// OpenSHMEM's suite runs its own programs with --check.
TEST_F(Diagnostics, TheNvshmemSuitePassesWhenChecked) {
  // Freed memory is not reused at once.
  const Outcome outcome = start(fmt::format(
      "oneside run -n 3 --check nvshmem_pe --gtest_filter='{}:Heap.Reuses*'", kConformance));
  EXPECT_EQ(outcome.status, 0) << outcome.out << outcome.err;
  EXPECT_THAT(outcome.out, ContainsRegex("PE 0: [1-9][0-9]+ passed"));
}

TEST_F(GpuDiagnostics, TheNvshmemSuitesOrderingsHoldWhenChecked) {
  const Outcome outcome = start(
      "oneside run -n 3 --check nvshmem_pe --gtest_filter='Ordering.*/host:Ordering.*/stream'");
  EXPECT_EQ(outcome.status, 0) << outcome.out << outcome.err;
  EXPECT_THAT(outcome.out, ContainsRegex("PE 0: [1-9][0-9]+ passed"));
}

TEST_F(Diagnostics, AProfilerSeesOneRangeForEachCall) {
  if (!ONESIDE_WITH_CUDA) GTEST_SKIP() << "NVTX comes with the CUDA toolkit";
  const Outcome outcome = start(
      "NVTX_INJECTION64_PATH=$(dirname $(which host_scenarios))/libmock_profiler.so "
      "host_scenarios traced");
  EXPECT_EQ(outcome.out,
            "Oneside: nvshmem_init() nvshmem_barrier_all() nvshmem_calloc() "
            "nvshmemx_uint64_p_on_stream() nvshmem_uint64_wait_until() nvshmem_finalize()done\n");
}

}  // namespace
}  // namespace oneside::testing
