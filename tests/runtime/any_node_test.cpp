// Which paths a job takes on lesser hardware, and what it says of them. The conformance suite runs
// on the same arrangements in api/nvshmem/jobs_test.cpp.

#include <fmt/core.h>

#include <csignal>

#include "launch/job_test.hpp"

namespace oneside::testing {
namespace {

using ::testing::ContainsRegex;
using ::testing::MatchesRegex;
using ::testing::Not;

constexpr const char* kApartWithNoUcx =
    "ONESIDE_ASSUME=no-peer-access ONESIDE_UCX_LIBRARY=/no/libucp.so";

class AnyNode : public JobTest {
 protected:
  /// On one node, where Oneside keeps UCX to loopback.
  Outcome start(const std::string& environment, const std::string& arguments) const {
    return run(fmt::format("unset UCX_NET_DEVICES; UCX_TLS=tcp,self {} oneside run {}", environment,
                           arguments));
  }

  static std::string assuming_from_pe_1(const char* assumption, const char* command) {
    return fmt::format("sh -c '[ $ONESIDE_PE = 0 ] || export ONESIDE_ASSUME={}; exec {}'",
                       assumption, command);
  }
};

TEST_F(AnyNode, PesWithNoPeerAccessUseSharedMemoryAndNeedNoUcx) {
  const Outcome job =
      start(kApartWithNoUcx, "-n 3 env ONESIDE_DEBUG=1 TEST_ISLANDS=abc shmem_pe random_sequence");
  EXPECT_EQ(job.status, 0) << job.err;
  EXPECT_THAT(job.err, ContainsRegex("PE 2: maps PE 2, .* no peer access; it uses shared memory"));
  EXPECT_EQ(start(kApartWithNoUcx, "-n 2 env ONESIDE_PROXY_SPIN=0 network_pe doze").status, 0);
}

TEST_F(AnyNode, WhatAsksForTheNetworkGetsIt) {
  for (const char* asks : {"ONESIDE_NETWORK=1", "ONESIDE_ISLAND_SIZE=2", "ONESIDE_TRANSPORT=ucx"}) {
    const Outcome job = start(fmt::format("{} {}", kApartWithNoUcx, asks), "-n 3 network_pe");
    EXPECT_EQ(job.status, 1) << asks;
    EXPECT_THAT(job.err, HasSubstr("UCX")) << asks;
  }
}

TEST_F(AnyNode, EndingsAreNamedThoughSharedMemoryHasNoConnectionToLose) {
  const std::tuple<const char*, int, const char*> cases[] = {
      {"shmem_pe global_exit", 7, "PE 1 called shmem_global_exit"},
      {"shmem_pe crash", 128 + SIGSEGV, "SIGSEGV"},
      {"sh -c 'echo $$ >pid$ONESIDE_PE; exec network_pe late_put'", 1, "PE 1 exited"},
      {"--timeout 1 network_pe stopped", 1, "waiting for a peer to take what this PE has sent"}};
  for (const auto& [command, status, words] : cases) {
    const Outcome job = start(kApartWithNoUcx, fmt::format("-n 2 {}", command));
    EXPECT_EQ(job.status, status) << command << "\n" << job.err;
    EXPECT_THAT(job.err, HasSubstr(words));
  }
}

TEST_F(AnyNode, AMappingThatFailsOneWayPartsBothPesAndIsSaidOnce) {
  const Outcome job = start("TEST_ISLANDS=abc",
                            "-n 3 " + assuming_from_pe_1("failing-mappings", "shmem_pe queries"));
  EXPECT_EQ(job.status, 0);
  EXPECT_THAT(job.err, MatchesRegex("oneside: PE 1 cannot map PE 0: [^\n]*shared memory[^\n]*\n"));
}

class AnyNetwork : public AnyNode {
 protected:
  void SetUp() override {
    if (!WITH_UCX) GTEST_SKIP() << "built without UCX; install libucx-dev";
  }
};

TEST_F(AnyNetwork, IsOnlyForOtherNodes) {
  const Outcome job =
      start("ONESIDE_ASSUME=no-peer-access ONESIDE_ISLAND_SIZE=2 TEST_ISLANDS=abc ONESIDE_DEBUG=1",
            "-n 3 shmem_pe random_sequence");
  EXPECT_EQ(job.status, 0) << job.err;
  EXPECT_THAT(job.err, HasSubstr("PE 0: connects to PE 2"));
  EXPECT_THAT(job.err, Not(ContainsRegex("PE [01]: connects to PE [01]")));
}

TEST_F(AnyNetwork, WhereSomeNicsFailAllPesUseTcpAndOneLineSaysSo) {
  const std::string job = "-n 3 --network " + assuming_from_pe_1("failing-nic", "network_pe");
  const Outcome plain = start("", job);
  EXPECT_EQ(plain.status, 0);
  EXPECT_THAT(
      plain.out + plain.err,
      MatchesRegex("oneside: all PEs use TCP[^\n]*absent0:1 of PE 1 failed to open[^\n]*\n"));
  EXPECT_THAT(start("ONESIDE_DEBUG=1", job).err,
              ContainsRegex("PE 0: [^\n]*TCP on lo, as a NIC failed to open"));
}

TEST_F(AnyNetwork, AProxyThatNothingWakesKeepsLooking) {
  const Outcome job =
      start("ONESIDE_ASSUME=no-wake-up ONESIDE_PROXY_SPIN=0", "-n 2 --network network_pe doze");
  EXPECT_EQ(job.status, 0) << job.err;
}

}  // namespace
}  // namespace oneside::testing
