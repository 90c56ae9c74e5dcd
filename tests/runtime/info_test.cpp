// What `oneside info` says of the paths between PEs.

#include <gmock/gmock.h>

#include "topology/small_tree.hpp"

namespace oneside::testing {
namespace {

using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::Not;

class InfoPaths : public ::testing::Test, protected SmallTree {
 protected:
  void SetUp() override {
    if (!WITH_UCX) GTEST_SKIP() << "built without UCX; install libucx-dev";
  }

  /// On two mock GPUs, the first of which shares a switch with the NIC ibp0.
  Outcome info(const std::string& environment) const {
    return shell(fmt::format(R"(
      unset UCX_NET_DEVICES UCX_TLS ONESIDE_CPU NVSHMEM_REMOTE_TRANSPORT
      bin=$(dirname $(command -v runtime_test))
      {} MOCK_GPUS=2 HWLOC_XMLFILE={} NVSHMEM_HCA_LIST=ibp0 \
        ONESIDE_GDRCOPY_LIBRARY=$bin/libmock_gdrapi.so {} oneside info)",
                             libraries_first_from("mocks"), describe_to_hwloc("0000", "1a"),
                             environment));
  }
};

TEST_F(InfoPaths, GiveEachPeItsNicAndItsWayToDeviceMemory) {
  if (!ONESIDE_WITH_CUDA) GTEST_SKIP() << "built without the CUDA toolkit";
  const Outcome shown = info("");
  EXPECT_EQ(shown.status, 0) << shown.err;
  EXPECT_THAT(shown.out,
              ContainsRegex("Mapped +the PEs of this node map each other\n"
                            " +Others +are reached through UCX 1\\.[0-9.]+\n"
                            " +PE 0 +maps PEs 0-1; atomics are made under locks\n"
                            " +its NIC is ibp0:1, on one PCIe switch\n"
                            " +GPU memory is registered with the NIC, which has DMA-BUF.*"
                            " +PE 1 +maps PEs 0-1.*its NIC is ibp0:1.*"
                            " +GPU memory is staged .* no GPUDirect RDMA\n"
                            " +GDRCopy +small accesses use GDRCopy\n"));
  EXPECT_THAT(info("MOCK_GDR=no-driver").out, HasSubstr("cannot open /dev/gdrdrv"));
}

TEST_F(InfoPaths, FollowWhatTheDriverSaysOfPeers) {
  if (!ONESIDE_WITH_CUDA) GTEST_SKIP() << "built without the CUDA toolkit";
  EXPECT_THAT(info("MOCK_PEERS=nvlink").out, HasSubstr("maps PEs 0-1; atomics are native"));
  for (const char* apart : {"MOCK_PEERS=none", "ONESIDE_ASSUME=no-peer-access:1-0"}) {
    EXPECT_THAT(
        info(apart).out,
        ContainsRegex("Mapped +only some GPUs have peer access; the rest use shared memory\n.*"
                      "PE 1 +maps PE 1; atomics are native"));
  }
}

TEST_F(InfoPaths, FollowTheSettings) {
  const std::pair<const char*, const char*> cases[] = {
      {"ONESIDE_NETWORK=1", "no PE maps another, because ONESIDE_NETWORK is set"},
      {"ONESIDE_ISLAND_SIZE=4", "PEs map each other in groups of 4"},
      {"UCX_NET_DEVICES=lo", " +UCX_NET_DEVICES chooses lo"},
      {"NVSHMEM_HCA_LIST=absent0", " +it uses TCP on the bootstrap's interface, as "},
      {"ONESIDE_UCX_LIBRARY=/no/libucp.so", "Others +cannot be reached: .*/no/libucp.so"}};
  for (const auto& [environment, words] : cases) {
    const Outcome shown = info(environment);
    EXPECT_EQ(shown.status, 0) << environment << "\n" << shown.err;
    EXPECT_THAT(shown.out, ContainsRegex(words));
  }
  EXPECT_THAT(info("ONESIDE_CPU=1").out, Not(HasSubstr("GPU memory is")));
}

TEST_F(InfoPaths, NameAListOfNicsThatCannotBeRead) {
  const Outcome shown = info("NVSHMEM_HCA_LIST=a:b");
  EXPECT_NE(shown.status, 0);
  EXPECT_THAT(shown.err, HasSubstr("HCA_LIST"));
}

}  // namespace
}  // namespace oneside::testing
