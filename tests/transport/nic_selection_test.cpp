#include "transport/nic_selection.hpp"

#include <gmock/gmock.h>

#include "topology/hardware.hpp"
#include "transport/ucx/ucx_tls.hpp"

namespace oneside::network {
namespace {

using ::testing::HasSubstr;

TEST(GpuPaths, AreDirectOnlyWhereEveryPartCanDoIt) {
  struct Case {
    Choice setting;
    const char* nic;
    RdmaFacts gpu;
    bool ucx_has_cuda;
    bool direct;
    const char* words;
  };
  const RdmaFacts able{"", true, true, false};
  const Case cases[] = {
      {Choice::automatic, "ibp0:1", able, true, true, "DMA-BUF"},
      {Choice::automatic, "ibp0:1", {"", true, false, true}, true, true, "nvidia-peermem"},
      {Choice::automatic, "ibp0:1", {"", true, false, false}, true, false, "neither DMA-BUF nor"},
      {Choice::automatic, "ibp0:1", {"", false, true, true}, true, false, "no GPUDirect RDMA"},
      {Choice::automatic,
       "ibp0:1",
       {"", true, true, true, WriteScope::none},
       true,
       false,
       "neither order nor flush"},
      {Choice::automatic, "", able, true, false, "no RDMA port"},
      {Choice::automatic, "ibp0:1", able, false, false, "no CUDA modules"},
      {Choice::off, "ibp0:1", able, true, false, "ONESIDE_GPU_DIRECT is 0"},
      {Choice::on, "", {}, true, true, "ONESIDE_GPU_DIRECT is 1"},
      {Choice::on, "", {}, false, false, "no CUDA modules"}};
  for (const Case& given : cases) {
    Settings settings;
    settings.gpu_direct = given.setting;
    const GpuPath path = choose_gpu_path(settings, given.nic, given.gpu,
                                         given.ucx_has_cuda ? nullptr : "no CUDA modules");
    EXPECT_EQ(path.direct, given.direct) << path.words;
    EXPECT_THAT(path.words, HasSubstr(given.words));
  }
}

TEST(GpuPaths, FlushWhatTheGpuDoesNotOrderForThoseWhoReadIt) {
  using enum WriteScope;
  struct Case {
    WriteScope ordering;
    bool flushes;
    size_t island_size;
    Assumptions assumed;
    const char* ending;
  };
  const char* const plain = "for that";
  const char* const flushed = "writes are flushed";
  const char* const staged = "neither order nor flush other devices' writes";
  Assumptions unordered;
  unordered.no_write_ordering = true;
  Assumptions unflushed;
  unflushed.no_write_flush = true;
  const Case cases[] = {{all_devices, true, 2, {}, plain},
                        {all_devices, false, 2, {}, plain},
                        {owner, true, 2, {}, flushed},
                        {owner, false, 2, {}, staged},
                        {owner, true, 1, {}, plain},
                        {owner, false, 1, {}, plain},
                        {none, true, 1, {}, flushed},
                        {none, false, 1, {}, staged},
                        {all_devices, true, 1, unordered, flushed},
                        {owner, true, 2, unflushed, staged}};
  for (const Case& given : cases) {
    SCOPED_TRACE(&given - cases);
    const RdmaFacts gpu =
        Hardware(given.assumed)
            .rdma_facts({"", true, true, false, given.ordering, given.flushes}, given.island_size);
    const GpuPath path = choose_gpu_path({}, "ibp0:1", gpu);
    EXPECT_THAT(path.words, ::testing::EndsWith(given.ending));
    EXPECT_EQ(path.direct, given.ending != staged);
    EXPECT_EQ(gpu.needs_flush(), given.ending != plain);
    if (std::unique_ptr<GdrCopy> gdr; given.ending == staged) {
      EXPECT_THAT(open_gdrcopy({}, gpu, gdr), HasSubstr(staged));
    }
  }
}

TEST(UcxTransports, OnEfaWakeNobody) {
  EXPECT_TRUE(has_wake_up(" self/memory tcp/eth0 "));
  EXPECT_TRUE(has_wake_up(" rc_mlx5/mlx5_0:1 ud_verbs/mlx5_0:1 tcp/eth0 "));
  EXPECT_FALSE(has_wake_up(" srd/rdmap0:1 tcp/eth0 "));
  EXPECT_FALSE(has_wake_up(" ud_verbs/rdmap0:1 tcp/eth0 "));
}

TEST(UcxTransports, LoseThoseThatWouldCallTheCudaDriver) {
  const std::array<const char*, 3> cases[] = {
      {"all", "^cuda_ipc,gdr_copy,cuda_copy", "^cuda_ipc,gdr_copy"},
      {"^ud,cuda_ipc", "^ud,cuda_ipc,gdr_copy,cuda_copy", "^ud,cuda_ipc,gdr_copy"},
      {"rc,cuda,self", "rc,self", "rc,cuda_copy,self"},
      {"\\cuda_ipc,tcp,gdr_copy,cuda_copy", "tcp", "tcp,cuda_copy"},
      {"tcp,self", "tcp,self", "tcp,self"}};
  for (const auto& [given, none, rdma] : cases) {
    EXPECT_EQ(narrow_transports(given, GpuAccess::none), none);
    EXPECT_EQ(narrow_transports(given, GpuAccess::rdma), rdma);
    EXPECT_EQ(narrow_transports(given, GpuAccess::any_copy), given);
  }
}

TEST(UcxTransports, MayOrMayNotHaveTcp) {
  for (const char* tls : {"all", "rc,tcp", "^ib"}) EXPECT_TRUE(allows_tcp(tls)) << tls;
  for (const char* tls : {"rc,self", "^ud,tcp"}) EXPECT_FALSE(allows_tcp(tls)) << tls;
}

}  // namespace
}  // namespace oneside::network
