#include "transport/nic_selection.hpp"

#include <gmock/gmock.h>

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
       {"", true, true, true, true},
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
