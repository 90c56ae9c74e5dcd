#include <dlfcn.h>

#include <gmock/gmock.h>

#include "topology/small_tree.hpp"

namespace oneside::testing {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;

Outcome with_mocks(const std::string& fault, const std::string& arguments,
                   const std::string& variables = "") {
  return shell(fmt::format("{} MOCK_FAULT='{}' {} oneside doctor {}", variables, fault,
                           libraries_first_from("doctor_mocks"), arguments));
}

TEST(MockDrivers, TellWhatNoFileDoes) {
  const Outcome outcome = with_mocks("", "--patience 50 --require p2p,nvlink,fabric_manager");
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_THAT(outcome.out,
              AllOf(HasSubstr("all 36 links are up"), HasSubstr("2 GPUs joined the fabric"),
                    HasSubstr("NV over NVLink"), HasSubstr("CUDA can export")));
}

TEST(MockDrivers, ShowFabricManagerStuckInProgress) {
  const Outcome outcome = with_mocks("in progress", "--patience 50 --require nvlink");
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, HasSubstr("the fabric state is In Progress"));
}

TEST(MockDrivers, ThatHangOrCrashLeaveTheirFactsUnknown) {
  EXPECT_THAT(with_mocks("hang", "--patience 0.2 --capture -").out,
              ContainsRegex("\"nvml\": \\{\\s*\"answer\": \"too slow\""));
  EXPECT_THAT(with_mocks("crash", "--patience 50").out,
              ContainsRegex("unknown nvlink_state +NVML crashed"));
}

TEST(MockDrivers, AreNotAskedAboutATree) {
  SmallTree tree;
  tree.add_gpu(SmallTree::on_switch(0x10, 0));
  EXPECT_THAT(with_mocks("hang", "--patience 0 --root " + tree.root()).out,
              HasSubstr("NVML was not asked"));
}

TEST(MockDrivers, RegisterMemoryOnlyWhenAsked) {
  if (::dlopen("libhwloc.so.15", RTLD_LAZY) == nullptr) GTEST_SKIP() << "libhwloc is not installed";
  const SmallTree tree;
  const std::string variables = "HWLOC_XMLFILE=" + tree.describe_to_hwloc("0007", "e1");
  const std::string plain = with_mocks("", "--patience 50", variables).out;
  ASSERT_THAT(plain, HasSubstr("from hwloc"));
  EXPECT_THAT(plain, ::testing::Not(HasSubstr("ibv_reg")));
  EXPECT_THAT(with_mocks("", "--patience 50 --try-registration", variables).out,
              ContainsRegex("ok +dmabuf +ibv_reg_dmabuf_mr of GPU memory on ibp0: Success"));
  EXPECT_THAT(with_mocks("no dmabuf", "--patience 50 --try-registration", variables).out,
              AllOf(ContainsRegex("fail +dmabuf .*Invalid argument"),
                    ContainsRegex("fail +peermem .*Bad address")));
}

TEST(OnThisNode, ACaptureIsJudgedAsTheNodeIs) {
  const ScratchDirectory directory;
  const Outcome outcome = shell(fmt::format(
      "cd {} && oneside doctor --json --capture c > a && oneside doctor --json --from c | cmp - a",
      directory.path().string()));
  EXPECT_EQ(outcome.status, 0) << outcome.out << outcome.err;
}

TEST(GpuOnThisNode, IsFoundUsable) {
  if (!have_gpu()) GTEST_SKIP() << "there is no GPU";
  const Outcome outcome =
      shell("oneside doctor --patience 50 --require gpu,gpu_access,compute_mode,bar1");
  EXPECT_EQ(outcome.status, 0) << outcome.out << outcome.err;
}

}  // namespace
}  // namespace oneside::testing
