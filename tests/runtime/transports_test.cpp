// What every transport must do. UCX runs the whole of jobs_test.cpp, and TEST_TRANSPORT gives that
// to any other; these are the part of it that fits into CI, and the GPU's suite for each.

#include "api/nvshmem/conformance.hpp"
#include "runtime/network_job.hpp"

namespace oneside::testing {
namespace {

struct NamedWay {
  const char* name;
  Way way;
  friend std::ostream& operator<<(std::ostream& to, const NamedWay& it) { return to << it.name; }
};

class EveryTransport : public NetworkJob, public ::testing::WithParamInterface<NamedWay> {
 protected:
  Way way() const override { return GetParam().way; }
};

TEST_P(EveryTransport, KeepsNvshmemsRules) {
  expect_tests_to_pass(3, 2, "--cpu nvshmem_pe", "Sampler.*/host:Ordering.*/host");
  expect_tests_to_pass(2, 1, "--cpu --check nvshmem_pe", "Sampler.*/host");
}

TEST_P(EveryTransport, KeepsOpenShmemsRules) {
  expect_program_to_pass(2, 1, "shmem_statics");
  expect_program_to_pass(3, 2, "shmem_pe random_sequence");
}

TEST_P(EveryTransport, IsNamedAndReportsAHang) {
  // On a slow machine, init itself can outlast a short time-out.
  Outcome job{};
  for (int seconds = 1; seconds <= 16; seconds *= 4) {
    job = start(2, 1, fmt::format("--timeout {} shmem_pe stuck_set", seconds), "ONESIDE_DEBUG=1");
    if (job.err.find("shmem_barrier") != std::string::npos) break;
  }
  EXPECT_EQ(job.status, 1);
  EXPECT_THAT(job.err,
              HasSubstr(fmt::format("the transport is {0} because ONESIDE_TRANSPORT is {0}",
                                    way().transport)));
  EXPECT_THAT(job.err, HasSubstr("shmem_barrier"));
}

INSTANTIATE_TEST_SUITE_P(, EveryTransport,
                         ::testing::Values(NamedWay{"Verbs", {"verbs"}},
                                           NamedWay{"Libfabric", {"libfabric"}}),
                         ::testing::PrintToStringParamName());

class GpuEveryTransport : public EveryTransport {
 protected:
  void SetUp() override {
    EveryTransport::SetUp();
    if (!have_gpu()) GTEST_SKIP() << "there is no GPU";
    if (!WITH_EVERY_KERNEL_NAME) GTEST_SKIP() << "build with -DONESIDE_TEST_EVERY_KERNEL_NAME=ON";
  }
};

TEST_P(GpuEveryTransport, NvshmemHoldsInAMixedJob) {
  expect_tests_to_pass(3, 2, "nvshmem_pe", kConformance);
}

TEST_P(GpuEveryTransport, NearAndFarAtomicsContendForOneWord) {
  expect_tests_to_pass(4, 2, "network_gpu_pe", "Contention.*");
}

INSTANTIATE_TEST_SUITE_P(
    , GpuEveryTransport,
    ::testing::Values(NamedWay{"VerbsDirect", {"verbs", "ONESIDE_GPU_DIRECT=1"}},
                      NamedWay{"VerbsStaged", {"verbs", "ONESIDE_GPU_DIRECT=0"}},
                      NamedWay{"Ibgda", {"ibgda", "ONESIDE_GPU_DIRECT=1"}},
                      NamedWay{"Libfabric", {"libfabric"}}),
    ::testing::PrintToStringParamName());

}  // namespace
}  // namespace oneside::testing
