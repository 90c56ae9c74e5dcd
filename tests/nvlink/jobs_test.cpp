// Multicast and NVLink across nodes. Most of these run on the mock in tests/mock_node.

#include <fmt/core.h>

#include "launch/job_test.hpp"

namespace oneside::testing {
namespace {

using ::testing::ContainsRegex;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::MatchesRegex;

constexpr const char* kOnMock =
    "rm -rf memory; mkdir memory; export MOCK_DIRECTORY=$PWD/memory ONESIDE_MPS=0;";

constexpr const char* kWithAll =
    "world used, early mapped, late used, grown used, objects 3, broadcasts sent 2.0; "
    "maps xxxxx, multicast team of 5\n";
constexpr const char* kWithNone =
    "world none, early none, late none, grown none, objects 0, broadcasts sent 0.0; "
    "maps xxxxx, multicast team of 1\n";

class Multicast : public JobTest {
 protected:
  Outcome start(const std::string& environment, const std::string& rest = "-n 5 nvlink_pe") const {
    const Outcome job = run(fmt::format("{} {} oneside run {}", kOnMock, environment, rest));
    EXPECT_EQ(job.status, 0) << environment << "\n" << job.err;
    return job;
  }
};

TEST_F(Multicast, ServesEveryTeamAsTheHeapGrows) {
  const Outcome job = start("");
  EXPECT_EQ(job.out, kWithAll);
  EXPECT_EQ(job.err, "");
}

TEST_F(Multicast, IsUsedOnlyWhereItMovesFewerBytes) {
  EXPECT_THAT(start("", "-n 4 nvlink_pe").out, HasSubstr("world used, early mapped, late mapped"));
}

TEST_F(Multicast, GoesWithAMemberThatCallsFromAKernel) {
  EXPECT_THAT(start("MOCK_PLAIN_PE=1").out, HasSubstr("world used"));
}

TEST_F(Multicast, CoversWhatAnotherThreadAllocatesMeanwhile) {
  EXPECT_THAT(start("", "-n 5 nvlink_pe threads").out, HasSubstr("mmmmmmmmuuuu;"));
}

TEST_F(Multicast, IsLeftOutInSilenceIfOnePeLacksItOrDisablesIt) {
  for (const Outcome& job :
       {start("MOCK_FAULTS=multicast:3:1"),
        start("", "-n 5 sh -c 'NVSHMEM_DISABLE_NVLS=$((ONESIDE_PE == 2)) exec nvlink_pe'")}) {
    EXPECT_EQ(job.out, kWithNone);
    EXPECT_EQ(job.err, "");
  }
}

TEST_F(Multicast, AFailureAtInitLeavesAllWithoutAndIsSaidOnce) {
  const std::pair<const char*, const char*> faults[] = {
      {"cuMulticastCreate:0:1", "PE 0 cannot make a multicast object"},
      {"cuMulticastAddDevice:4:1", "PE 4 cannot join a multicast object"},
      {"cuMulticastBindMem:2:1", "PE 2 cannot bind memory"},
      {"sum:3:1", "PE 0 got wrong data in a trial"}};
  for (const auto& [fault, reason] : faults) {
    const Outcome job = start(fmt::format("MOCK_FAULTS={}", fault));
    EXPECT_EQ(job.out, kWithNone) << fault;
    EXPECT_THAT(job.err, MatchesRegex(fmt::format("[^\n]*{}[^\n]*DISABLE_NVLS=1\n", reason)));
  }
}

TEST_F(Multicast, ATeamThatGetsNoObjectDoesWithout) {
  const Outcome job = start("MOCK_FAULTS=cuMulticastAddDevice:1:2");
  EXPECT_THAT(job.out, HasSubstr("world used, early mapped, late none, grown used, objects 2"));
  EXPECT_THAT(job.err, MatchesRegex("[^\n]*team of PEs 0-3 has no multicast[^\n]*PE 1[^\n]*\n"));
}

TEST_F(Multicast, MemoryThatCannotBeBoundIsStillAllocated) {
  const Outcome job = start("MOCK_FAULTS=cuMulticastBindMem:4:3");
  EXPECT_THAT(job.out, HasSubstr("world used, early mapped, late used, grown none"));
  EXPECT_THAT(job.err, MatchesRegex("[^\n]*covers only the first 4 MiB of the heap[^\n]*\n"));
}

TEST_F(Multicast, AndTheCliqueShowInInfo) {
  const std::string info =
      "RANK=0 MOCK_CLIQUES=a " + libraries_first_from("mock_node") + " oneside info";
  EXPECT_THAT(run(info).out, ContainsRegex("Multicast +is tried.*NVLink +is tried .* clique 97"));
  EXPECT_THAT(run("NVSHMEM_DISABLE_NVLS=1 " + info).out, ContainsRegex("Multicast +is off"));
}

/// Nodes are network namespaces, with two PEs on each.
class Fabric : public JobTest {
 protected:
  void SetUp() override {
    if (!WITH_UCX) GTEST_SKIP() << "built without the headers for UCX";
    if (run("with_hosts 1 true").status == 77) GTEST_SKIP() << "there are no network namespaces";
  }

  /// The launcher only starts the processes, and MPS if they share a GPU.
  Outcome start(const std::string& cliques, const std::string& environment,
                const std::string& command) const {
    const Outcome job =
        run(fmt::format("{0} MOCK_CLIQUES={1} with_hosts {2} oneside run -n {3} sh -c '"
                        "export RANK=$ONESIDE_PE WORLD_SIZE={3} LOCAL_WORLD_SIZE=2 MASTER_ADDR=h1 "
                        "MASTER_PORT=29500;"
                        "unset ONESIDE_JOB ONESIDE_PE ONESIDE_PES ONESIDE_NODE_SIZE;"
                        "exec on_host h$((RANK / 2 + 1)) env ONESIDE_TRANSPORT=ucx {4}'",
                        environment, cliques, cliques.size() / 2, cliques.size(), command));
    EXPECT_EQ(job.status, 0) << cliques << "\n" << job.out << job.err;
    return job;
  }

  static auto maps(const char* pes, int multicast) {
    return fmt::format("maps {}, multicast team of {}", pes, multicast);
  }
};

TEST_F(Fabric, MakesOneIslandOfACliqueWithMulticastAcrossIt) {
  const Outcome job = start("aaaa", kOnMock, "nvlink_pe");
  EXPECT_EQ(job.out,
            "world used, early mapped, late mapped, grown used, objects 4, broadcasts sent 2.0; "
            "maps xxxx, multicast team of 4\n");
  EXPECT_EQ(job.err, "");
}

TEST_F(Fabric, JoinsOnlyTheNodesOfOneClique) {
  const Outcome job = start("aabbaa", kOnMock, "nvlink_pe look");
  EXPECT_THAT(sorted_lines(job.out),
              ElementsAre(maps("..xx..", 2), maps("..xx..", 2), maps("xx..xx", 4),
                          maps("xx..xx", 4), maps("xx..xx", 4), maps("xx..xx", 4)));
  EXPECT_EQ(job.err, "");
}

TEST_F(Fabric, IsLeftOutInSilenceWithNoCliqueOrIfDisabled) {
  for (const Outcome& job :
       {start("....", kOnMock, "nvlink_pe look"), start("aaa.", kOnMock, "nvlink_pe look"),
        start("aaaa", kOnMock, "NVSHMEM_DISABLE_MNNVL=1 nvlink_pe look")}) {
    EXPECT_THAT(sorted_lines(job.out), Each(MatchesRegex("maps (xx\\.\\.|\\.\\.xx),.* 2")));
    EXPECT_EQ(job.err, "");
  }
}

TEST_F(Fabric, WithNoImexAllUseTheNetworkAndOneLineSaysSo) {
  for (const char* const fault : {"imex:3:1", "cuMemImportFromShareableHandle:3:2"}) {
    const Outcome job = start("aaaa", kOnMock, fmt::format("MOCK_FAULTS={} nvlink_pe look", fault));
    EXPECT_THAT(sorted_lines(job.out), Each(MatchesRegex("maps (xx\\.\\.|\\.\\.xx),.* 2")));
    EXPECT_THAT(job.err, MatchesRegex("[^\n]*but PE 3 cannot [^\n]*doctor --require imex[^\n]*\n"));
  }
}

TEST_F(Fabric, OnARealGpuTheSelfTestPassesInOneCliqueAndBesideAnother) {
  if (!have_gpu()) GTEST_SKIP() << "there is no GPU";
  const std::string preload = "export MOCKS=$(dirname $(command -v nvlink_pe))/mock_node;";
  for (const char* const cliques : {"aaaa", "aabbaa"}) {
    const Outcome job = start(cliques, preload,
                              "LD_PRELOAD=$MOCKS/libfabric_on_one_gpu.so:$MOCKS/libnvidia-ml.so.1 "
                              "oneside selftest");
    EXPECT_THAT(job.out, HasSubstr("mapped, across nodes, PE 0 to PE "));
    EXPECT_THAT(job.out, HasSubstr("Every kind of path in this job has passed"));
  }
}

}  // namespace
}  // namespace oneside::testing
