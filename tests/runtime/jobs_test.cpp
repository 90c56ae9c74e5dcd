// The NVSHMEM and OpenSHMEM suites through the network, and what a job says of it. That is UCX over
// TCP on loopback, or what TEST_TRANSPORT names. ONESIDE_UCX_LIBRARY gives another UCX.

#include <csignal>

#include "api/nvshmem/conformance.hpp"
#include "api/shmem/programs.hpp"
#include "runtime/network_job.hpp"

namespace oneside::testing {
namespace {

TEST_F(NetworkJob, NvshmemHoldsWithNoPeMapped) {
  expect_tests_to_pass(2, 1, "--cpu nvshmem_pe", kConformance);
}

TEST_F(NetworkJob, NvshmemHoldsInAMixedJob) {
  expect_tests_to_pass(3, 2, "--cpu nvshmem_pe", kConformance);
}

TEST_F(NetworkJob, NvshmemHoldsWhereOnlySomePesHavePeerAccess) {
  expect_tests_to_pass(4, 0, "--cpu nvshmem_pe", kConformance, kOneApart);
}

TEST_F(NetworkJob, TheLeastIslandSizeHoldsForAll) {
  const Outcome job = start(4, 0,
                            "sh -c 'ONESIDE_ISLAND_SIZE=$((ONESIDE_PE == 3 ? 2 : 0)) shmem_pe "
                            "buffers_that_may_overlap_or_differ'",
                            "ONESIDE_DEBUG=1");
  EXPECT_THAT(job.err, HasSubstr("PE 0: maps PEs 0-1, and reaches the rest"));
}

TEST_F(NetworkJob, CollectivesShareRailsAmongUnequalIslands) {
  expect_tests_to_pass(
      8, 3, "--cpu nvshmem_pe",
      "Collectives.Huge*/host:Collectives.Reductions*/host:Collectives.Broadcasts*/host:"
      "Collectives.Rounded*/host:TeamsInUse.AUniqueId*/host");
}

TEST_F(NetworkJob, CollectivesClimbATreeAmongManyIslands) {
  expect_tests_to_pass(11, 1, "--cpu nvshmem_pe",
                       "Sampler.*/host:Collectives.Rounded*/host:Collectives.Broadcasts*/host");
}

TEST_F(NetworkJob, NvshmemHoldsWhenChecked) {
  expect_tests_to_pass(3, 2, "--cpu --check nvshmem_pe", "Sampler.*/host:Ordering.*/host");
}

TEST_F(NetworkJob, JobsRepeatAndLeakNothing) {
  expect_tests_to_pass(2, 1, "--cpu nvshmem_pe",
                       "Lifecycle.InitAndFinalize*:Lifecycle.OnePesHeapLimit*");
}

class ShmemPrograms : public NetworkJob, public ::testing::WithParamInterface<const char*> {};

TEST_P(ShmemPrograms, PassWithNoPeMappedAndInAMixedJob) {
  expect_program_to_pass(2, 1, GetParam());
  expect_program_to_pass(3, 2, GetParam());
  expect_program_to_pass(4, 0, GetParam(), kOneApart);
}

INSTANTIATE_TEST_SUITE_P(, ShmemPrograms, ::testing::ValuesIn(kCorrectShmemPrograms),
                         name_of_program);

class UcxJob : public NetworkJob {
  Way way() const override { return {"ucx"}; }
};

TEST_F(UcxJob, EachPeSaysWhichPathItsPeersGotAndWhy) {
  const Outcome job = start(3, 2, "shmem_pe queries", "ONESIDE_DEBUG=1");
  EXPECT_EQ(job.status, 0) << job.err;
  EXPECT_THAT(job.err,
              ContainsRegex("PE 1: maps PEs 0.*1, and reaches the rest through the network "
                            "because ONESIDE_ISLAND_SIZE is set; UCX_NET_DEVICES chooses "));
  EXPECT_THAT(job.err, ContainsRegex("PE 0: connects to PE 2 over [a-z_0-9]+/"));
  // Barriers cross between the islands' first PEs, and nobody connects without need.
  EXPECT_THAT(job.err, Not(HasSubstr("PE 1: connects")));
}

TEST_F(UcxJob, WhatKeepsItFromStartingIsNamed) {
  const std::pair<const char*, const char*> faults[] = {
      {"ONESIDE_UCX_LIBRARY=/no/libucp.so", "/no/libucp.so.*need UCX 1.13 or later"},
      {"UCX_TLS=no_such_transport", "cannot open the network.*check UCX_TLS"},
      {"ONESIDE_TRANSPORT=pigeon", "'pigeon' is not a valid transport; choose auto, ucx, verbs"},
      {"ONESIDE_TRANSPORT=UCX ONESIDE_UCX_LIBRARY=/no/libucp.so", "/no/libucp.so"},
      {"NVSHMEM_HCA_LIST=a:b", "HCA_LIST"}};
  for (const auto& [environment, words] : faults) {
    const Outcome job = start(2, 1, "shmem_pe queries", environment);
    EXPECT_EQ(job.status, 1) << environment;
    EXPECT_THAT(job.err, ContainsRegex(words));
  }
}

TEST_F(NetworkJob, MistakesAndEndingsAreNamedAsWithMappedPes) {
  const std::tuple<const char*, int, const char*> cases[] = {
      {"shmem_pe bad_pe", 1, "there is no PE 2"},
      {"shmem_pe overrun", 1, "run past the end"},
      {"shmem_pe global_exit", 7, "PE 1 called shmem_global_exit"},
      {"shmem_pe crash", 128 + SIGSEGV, "SIGSEGV"},
      {"shmem_pe different_collectives", 1, "collectives differ"},
      {"--timeout 1 shmem_pe stuck_set", 1, "shmem_barrier"}};
  for (const auto& [command, status, words] : cases) {
    const Outcome job = start(2, 1, command);
    EXPECT_EQ(job.status, status) << command << "\n" << job.err;
    EXPECT_THAT(job.err, HasSubstr(words));
  }
}

TEST_F(NetworkJob, APeThatOnlyServesGetsStaysSmall) {
  // A sanitizer would keep what has been freed.
  const Outcome job = start(7, 1, "network_pe flood", "ASAN_OPTIONS=quarantine_size_mb=1");
  ASSERT_EQ(job.status, 0) << job.err;
  EXPECT_LT(std::stoi(job.out), 100) << "MiB, of the 560 that were asked for";
}

TEST_F(NetworkJob, APutThatWaitsForRoomTimesOut) {
  const Outcome job = start(2, 1, "--timeout 1 network_pe stopped");
  EXPECT_EQ(job.status, 1);
  EXPECT_THAT(job.err,
              HasSubstr("in shmem_putmem, waiting for a peer to take what this PE has sent"));
}

TEST_F(NetworkJob, AFailedConnectionIsNewsOnlyIfTheJobWasToGoOn) {
  const std::string pe = "sh -c 'echo $$ >pid$ONESIDE_PE; exec network_pe {}'";
  const Outcome ended = start(4, 1, fmt::format(fmt::runtime(pe), "exit"));
  EXPECT_EQ(ended.status, 0);
  EXPECT_EQ(ended.out + ended.err, "oneside: PE 0 called shmem_global_exit(0)\n");

  const Outcome failed = start(2, 1, fmt::format(fmt::runtime(pe), "late_put"));
  EXPECT_EQ(failed.status, 1);
  EXPECT_THAT(failed.err, HasSubstr("PE 1 exited"));
}

class GpuNetworkJob : public NetworkJob {
 protected:
  void SetUp() override {
    NetworkJob::SetUp();
    if (!have_gpu()) GTEST_SKIP() << "there is no GPU";
  }
};

TEST_F(GpuNetworkJob, NvshmemHoldsWithNoPeMapped) {
  if (!WITH_EVERY_KERNEL_NAME) GTEST_SKIP() << "build with -DONESIDE_TEST_EVERY_KERNEL_NAME=ON";
  expect_tests_to_pass(2, 1, "nvshmem_pe", kConformance);
}

TEST_F(GpuNetworkJob, NvshmemHoldsInAMixedJob) {
  if (!WITH_EVERY_KERNEL_NAME) GTEST_SKIP() << "build with -DONESIDE_TEST_EVERY_KERNEL_NAME=ON";
  expect_tests_to_pass(3, 2, "nvshmem_pe", kConformance);
}

TEST_F(GpuNetworkJob, NvshmemHoldsWhereOnlySomeGpusHavePeerAccess) {
  if (!WITH_EVERY_KERNEL_NAME) GTEST_SKIP() << "build with -DONESIDE_TEST_EVERY_KERNEL_NAME=ON";
  expect_tests_to_pass(4, 0, "nvshmem_pe", kConformance, kOneApart);
}

TEST_F(GpuNetworkJob, AStreamThatWaitsForAStoppedPeerTimesOut) {
  const Outcome job = start(2, 1, "--timeout 2 network_pe stream", "ONESIDE_MPS=0");
  EXPECT_EQ(job.status, 1);
  EXPECT_THAT(job.err, HasSubstr("in a kernel's or a stream's call, waiting for a peer to answer"));
}

// Without MPS, one PE's kernel can fill the whole GPU.
TEST_F(GpuNetworkJob, AFullGpuIsServedWhateverItsHostDoes) {
  expect_tests_to_pass(2, 1, "network_gpu_pe", "FullGpu.*", "ONESIDE_MPS=0");
}

TEST_F(GpuNetworkJob, SoIsOneThatAllowsNoSecondContext) {
  const std::string assumed = "ONESIDE_ASSUME=exclusive-process";
  expect_tests_to_pass(2, 1, "network_gpu_pe", "FullGpu.*", assumed + " ONESIDE_MPS=0");
  expect_tests_to_pass(3, 2, "nvshmem_pe", "Sampler.*:Litmus.*:GpuLifecycle.TheDevice*", assumed);
}

TEST_F(GpuNetworkJob, TheDeviceMayBeReset) {
  expect_tests_to_pass(2, 1, "nvshmem_pe", "GpuLifecycle.TheDevice*");
}

TEST_F(GpuNetworkJob, SoIsAShareOfOneAndAFloodLosesNothing) {
  expect_tests_to_pass(2, 1, "network_gpu_pe", "-Contention.*");
}

TEST_F(GpuNetworkJob, CollectivesOnManyStreamsLeaveEachOtherRoom) {
  expect_tests_to_pass(4, 2, "nvshmem_pe", "Progress.CollectivesOnEightStreams*");
}

TEST_F(GpuNetworkJob, NearAndFarAtomicsContendForOneWord) {
  for (const char* const environment : {"", "ONESIDE_MPS=0", "ONESIDE_ASSUME=no-peer-atomics",
                                        "ONESIDE_ASSUME=exclusive-process"}) {
    expect_tests_to_pass(4, 2, "network_gpu_pe", "Contention.*", environment);
  }
}

}  // namespace
}  // namespace oneside::testing
