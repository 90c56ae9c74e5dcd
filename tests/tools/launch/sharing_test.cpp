#include "launch/job_test.hpp"

// GPU sharing, against mocks for the driver and for MPS. tests/bootstrap/launchers has the real
// ones.

namespace oneside::testing {
namespace {

constexpr const char* kStartedAndStopped = "start, share unset\nquit\n";

class Sharing : public JobTest {
 protected:
  /// `show` is a PE that prints its number, its local rank, the node's size and its share.
  Outcome run_with_gpus(int gpus, const std::string& script) const {
    return run("export MOCK_GPUS=" + std::to_string(gpus) + " " + libraries_first_from("mocks") +
               R"(
      mocks=$(dirname $(command -v probe_pe))/mocks
      export PATH=$mocks:$PATH XDG_CACHE_HOME=$PWD/cache
      unset CUDA_DEVICE_MAX_CONNECTIONS CUDA_VISIBLE_DEVICES CUDA_MPS_ACTIVE_THREAD_PERCENTAGE ONESIDE_CPU
      echo '#!/bin/sh
        echo $ONESIDE_PE $LOCAL_RANK $ONESIDE_NODE_SIZE $CUDA_MPS_ACTIVE_THREAD_PERCENTAGE' >show
      chmod +x show
      )" + script);
  }
};

TEST_F(Sharing, PesThatOutnumberTheGpusGetVirtualNodesAndAShare) {
  const Outcome job = run_with_gpus(2, "oneside run -n 5 ./show");
  EXPECT_THAT(sorted_lines(job.out),
              ElementsAre("0 0 2 33", "1 1 2 33", "2 0 2 33", "3 1 2 33", "4 0 2 33"));
  EXPECT_EQ(job.err, "");
  EXPECT_EQ(file("mps.log"), kStartedAndStopped);
}

TEST_F(Sharing, TheShareIsTheLargestThatFitsAndIsTriedOnlyOnce) {
  const Outcome job = run_with_gpus(1, R"(export MOCK_SHARE=19
    for _ in 1 2; do oneside run -n 4 printenv CUDA_MPS_ACTIVE_THREAD_PERCENTAGE ONESIDE_MPS_SHARE
    done | uniq)");
  EXPECT_EQ(job.out + job.err, "19\n");
  EXPECT_EQ(file("trials"), "25 12 18 21 19 20 ");
}

TEST_F(Sharing, FromHopperOnAShareIsWholeGroupsOfEightSms) {
  const Outcome job = run_with_gpus(1, R"(export MOCK_SHARE=50 MOCK_MAJOR=9 ONESIDE_MPS_CUBLAS=0
    for pes in 2 3 5 8 16; do
      oneside run -n $pes printenv CUDA_MPS_ACTIVE_THREAD_PERCENTAGE | uniq
    done)");
  // Of 132 SMs these are 64, 40, 24, 8, and the least share that there is.
  EXPECT_EQ(job.out + job.err, "49\n31\n19\n7\n6\n");
}

TEST_F(Sharing, AProgramThatMayUseCublasGetsAShareThatItIsRightOn) {
  const Outcome job = run_with_gpus(1, R"(export MOCK_SHARE=45 MOCK_MAJOR=9
    share() { oneside run -n "$@" | uniq; }
    for pes in 2 3 5 10; do share $pes printenv CUDA_MPS_ACTIVE_THREAD_PERCENTAGE; done
    for variable in MOCK_MAJOR=8 ONESIDE_MPS_CUBLAS=0; do
      (export $variable; share 2 printenv CUDA_MPS_ACTIVE_THREAD_PERCENTAGE)
    done
    share 2 share_pe
    ONESIDE_MPS_CUBLAS=1 share 2 share_pe
    share 2 share_pe_with_cublas
    share 2 --replace nvshmem printenv CUDA_MPS_ACTIVE_THREAD_PERCENTAGE)");
  EXPECT_EQ(job.out + job.err, "25\n25\n13\n7\n45\n43\n43\n25\n25\n25\n");
}

TEST_F(Sharing, ADamagedOrUnwritableCacheOnlyCostsATrial) {
  const Outcome job = run_with_gpus(1, R"(export MOCK_SHARE=50
    oneside run -n 2 true
    for junk in 0 99 text ''; do
      echo $junk | tee cache/oneside/*/* >/dev/null; oneside run -n 2 ./show
    done | sort -u
    XDG_CACHE_HOME=/dev/null oneside run -n 2 true)");
  EXPECT_EQ(job.out + job.err, "0 0 1 50\n1 0 1 50\n");
  EXPECT_EQ(file("trials"), "50 50 50 50 50 50 ");
}

TEST_F(Sharing, WhereNoShareFitsThePesTakeTurns) {
  const Outcome job = run_with_gpus(1, "MOCK_SHARE=0 oneside run -n 2 ./show");
  EXPECT_THAT(sorted_lines(job.out), ElementsAre("0 0 1", "1 0 1"));
  EXPECT_THAT(sorted_lines(job.err), ElementsAre(HasSubstr("no 2 shares fit on GPU 0")));
  EXPECT_EQ(file("mps.log"), kStartedAndStopped);
}

TEST_F(Sharing, EachPeGetsAsManyHardwareQueuesAsTheServerHasRoomFor) {
  const Outcome job = run_with_gpus(1, R"(
    for job in '-n 2' '-n 12' '-n 16' '-n 8 --network'; do
      oneside run $job printenv CUDA_DEVICE_MAX_CONNECTIONS | uniq
    done
    CUDA_DEVICE_MAX_CONNECTIONS=1 oneside run -n 2 printenv CUDA_DEVICE_MAX_CONNECTIONS | uniq)");
  EXPECT_EQ(job.out, "8\n8\n6\n6\n1\n");
}

TEST_F(Sharing, IsTheSameUnderMpirun) {
  if (!installed("mpirun")) GTEST_SKIP() << "mpirun is not installed";
  const Outcome job = run_with_gpus(2, "oneside run -n 3 --mpi ./show");
  EXPECT_THAT(sorted_lines(job.out), ElementsAre("0 0 2 50", "1 1 2 50", "2 0 2 50"));
  EXPECT_EQ(file("mps.log"), kStartedAndStopped);
}

TEST_F(Sharing, NoDaemonStartsUnlessItIsNeededAndWanted) {
  const std::tuple<int, const char*, const char*> cases[] = {
      {4, "oneside run -n 2 ./show", "1 1 2"},
      {0, "oneside run -n 2 ./show", "1 1 2"},
      {1, "oneside run -n 2 --cpu ./show", "1 1 2"},
      {1, "oshrun -np 2 ./show", "1 1 2"},
      {1, "ONESIDE_MPS=0 oneside run -n 2 ./show", "1 0 1"},
  };
  for (const auto& [gpus, command, last_pe] : cases) {
    const Outcome job = run_with_gpus(gpus, command);
    EXPECT_THAT(sorted_lines(job.out), ElementsAre(::testing::_, last_pe)) << command;
    EXPECT_EQ(job.err + file("mps.log"), "") << command;
  }
}

TEST_F(Sharing, TheDaemonsDirectoryIsPrivateAndShortEnoughForItsSockets) {
  const Outcome job = run_with_gpus(1, R"(long=$PWD/$(printf 'x%.0s' {1..100}); mkdir $long
    TMPDIR=$long oneside run -n 2 sh -c 'cd $CUDA_MPS_PIPE_DIRECTORY/..; stat -c %a .; pwd')");
  const std::vector<std::string> lines = sorted_lines(job.out);
  ASSERT_THAT(lines, ElementsAre(StartsWith("/tmp/oneside-"), lines.at(0), "700", "700"));
  EXPECT_FALSE(std::filesystem::exists(lines[0]));
}

TEST_F(Sharing, TheUsersDaemonAndShareAreUsedAndLeftAlone) {
  const Outcome job = run_with_gpus(1, R"(
    mkdir $CUDA_MPS_PIPE_DIRECTORY; nvidia-cuda-mps-control -d
    CUDA_MPS_ACTIVE_THREAD_PERCENTAGE=20 oneside run -n 2 ./show
    oneside run -n 49 ./show
    echo quit | nvidia-cuda-mps-control)");
  EXPECT_THAT(sorted_lines(job.out), ElementsAre("0 0 1 20", "1 0 1 20"));
  EXPECT_THAT(sorted_lines(job.err), ElementsAre(HasSubstr("takes 48 PEs on a GPU")));
  EXPECT_EQ(file("mps.log"), kStartedAndStopped);
}

TEST_F(Sharing, ChosenGpusAreNamedByUuid) {
  const Outcome job = run_with_gpus(
      2, "CUDA_VISIBLE_DEVICES=4,6 oneside run -n 3 printenv CUDA_VISIBLE_DEVICES | uniq");
  EXPECT_EQ(job.out,
            "GPU-00000000-0000-0000-0000-000000000000,GPU-01000000-0000-0000-0000-000000000000\n");
}

TEST_F(Sharing, WithoutMpsTheJobRunsAfterOneLine) {
  const std::pair<const char*, const char*> cases[] = {
      {"MOCK_MPS=broken oneside run -n 2 ./show", "already running"},
      {"oneside run -n 49 ./show", "it takes 48 PEs on a GPU, not 49"},
      {"PATH=$(dirname $(command -v oneside)) oneside run -n 2 ./show", "is not on PATH"},
  };
  for (const auto& [command, reason] : cases) {
    const Outcome job = run_with_gpus(1, command);
    EXPECT_EQ(job.status, 0);
    EXPECT_THAT(sorted_lines(job.out), ::testing::Contains("1 0 1"));
    EXPECT_THAT(sorted_lines(job.err), ElementsAre(HasSubstr(reason)));
  }
}

TEST_F(Sharing, OnlyTheJobsClientsAreTerminatedAndBeforeTheyAreKilled) {
  const Outcome job = run_with_gpus(1, R"(echo $$ >clients
    oneside run -n 2 sh -c 'echo $$ >>clients; echo ready; exec sleep 500' >out &
    await 2 ready out; kill -KILL $!; await_gone)");
  EXPECT_EQ(job.status, 0);
  EXPECT_EQ(file("mps.log"),
            "start, share unset\nterminate a living client\nterminate a living client\nquit\n");
}

TEST_F(Sharing, CtrlCLetsPesLeaveTheGpuFirst) {
  const Outcome job = run_with_gpus(
      1, "oneside run -n 2 probe_pe wait >out & await 2 ready out; kill -INT $!; wait $!");
  EXPECT_EQ(job.status, 130);
  EXPECT_THAT(sorted_lines(file("out")),
              ElementsAre("PE 0 left in good order", "PE 1 left in good order", "ready", "ready"));
}

TEST_F(Sharing, ADaemonThatWillNotQuitIsKilled) {
  EXPECT_EQ(run_with_gpus(1, "MOCK_MPS=deaf oneside run -n 2 false").status, 1);
  EXPECT_EQ(file("mps.log"), kStartedAndStopped);
}

TEST_F(Sharing, ADaemonThatWillNotQuitIsKilledAfterAJobThatWentWell) {
  EXPECT_EQ(run_with_gpus(1, "MOCK_MPS=deaf oneside run -n 2 true").status, 0);
  EXPECT_EQ(file("mps.log"), kStartedAndStopped);
}

TEST_F(Sharing, ADaemonThatWillNotQuitIsKilledInTime) {
  const Outcome job = run_with_gpus(1, R"(
    MOCK_MPS=deaf oneside run -n 2 probe_pe wait >out & await 2 ready out
    start=$(date +%s%3N); kill $!; wait $!; status=$?
    echo $(($(date +%s%3N) - start)); exit $status)");
  ASSERT_EQ(job.status, 143);
  EXPECT_LT(std::stoi(job.out), 2000);
  EXPECT_EQ(file("mps.log"), kStartedAndStopped);
}

}  // namespace
}  // namespace oneside::testing
