// Jobs that ask for IBGDA, on the software NIC.

#include <regex>

#include "runtime/network_job.hpp"

namespace oneside::testing {
namespace {

class IbgdaJob : public NetworkJob {
 protected:
  Way way() const override { return {"ibgda", "SOFT_NIC_DEVICES=ibp0 ONESIDE_GPU_DIRECT=1"}; }

  void SetUp() override {
    NetworkJob::SetUp();
    if (std::getenv("TEST_NIC") != nullptr) GTEST_SKIP() << "TEST_NIC names another NIC";
  }
};

TEST_F(IbgdaJob, CpuThreadsPostAsKernelsDo) {
  const Outcome tests = run_on_way("", "ibgda_nics");
  EXPECT_EQ(tests.status, 0) << tests.out << tests.err;
}

TEST_F(IbgdaJob, WithHeapsOnTheHostItIsVerbsAndSaysSo) {
  const Outcome job = start(2, 1, "shmem_pe queries");
  EXPECT_EQ(job.status, 0);
  EXPECT_THAT(job.err, MatchesRegex("oneside: the heaps are on the host[^\n]*without IBGDA\n"));
}

class GpuIbgdaJob : public IbgdaJob {
 protected:
  void SetUp() override {
    IbgdaJob::SetUp();
    if (!have_gpu()) GTEST_SKIP() << "there is no GPU";
  }

  static constexpr const char* kFewPuts = "ibgda_gpu_pe --gtest_filter='*StayInOrder'";
};

TEST_F(GpuIbgdaJob, SixteenThousandThreadsPostWhoeverRings) {
  for (const auto& [assumed, ringer] : {std::pair{"", "and ring its doorbell"},
                                        {"no-doorbell-mapping", "the proxy rings its doorbell"}}) {
    const Outcome job =
        start(2, 1, "ibgda_gpu_pe", fmt::format("ONESIDE_DEBUG=1 ONESIDE_ASSUME={}", assumed));
    EXPECT_EQ(job.status, 0) << job.out << job.err;
    EXPECT_THAT(job.err, HasSubstr(ringer));
    std::smatch posted;
    ASSERT_TRUE(std::regex_search(job.err, posted, std::regex("PE 0: kernels have posted (\\d+)")));
    EXPECT_GT(std::stoi(posted[1]), 110'000);
  }
}

TEST_F(GpuIbgdaJob, MappedPesAddToTheSameSignals) {
  expect_tests_to_pass(4, 2, "ibgda_gpu_pe", "*Signals*");
}

TEST_F(GpuIbgdaJob, NvshmemHoldsWhenChecked) {
  expect_tests_to_pass(3, 2, "--check nvshmem_pe", "Sampler.*:Ordering.*");
}

TEST_F(GpuIbgdaJob, AFailedCompletionEndsTheJobThoughKernelsWait) {
  const Outcome job = start(2, 1, "ibgda_gpu_pe --gtest_filter='*PutsFill*'",
                            "SOFT_NIC_FAIL=remote_access:30000 SOFT_NIC_FAULTS_IF=ONESIDE_PE=0");
  EXPECT_EQ(job.status, 1);
  EXPECT_THAT(job.err, ContainsRegex("PE 0.*to PE 1: ibp0:1 says \"remote access error\".*; .+"));
}

TEST_F(GpuIbgdaJob, WhatStandsInItsWayIsNamedAndEndsOnlyAJobThatInsists) {
  for (const auto& [lack, words] :
       {std::pair{"ONESIDE_ASSUME=several-nodes,no-write-ordering", "needs a flush"},
        {"ONESIDE_ASSUME=several-nodes SOFT_NIC_ATOMICS=none", "on ibp0:1: it has no atomics"}}) {
    const Outcome insists = start(2, 1, kFewPuts, lack);
    EXPECT_EQ(insists.status, 1);
    EXPECT_THAT(insists.err, ContainsRegex(fmt::format("no IBGDA: .*{}", words)));
    const Outcome prefers = start(
        2, 1, kFewPuts,
        fmt::format("{} ONESIDE_TRANSPORT= NVSHMEM_REMOTE_TRANSPORT= "
                    "NVSHMEM_IB_ENABLE_IBGDA=1 UCX_MODULES=^ib env -u UCX_TLS -u UCX_NET_DEVICES",
                    lack));
    EXPECT_EQ(prefers.status, 0) << prefers.out << prefers.err;
    EXPECT_THAT(prefers.err,
                ContainsRegex(fmt::format("all PEs use verbs without IBGDA: .*{}", words)));
  }
}

}  // namespace
}  // namespace oneside::testing
