// What takes other processes: jobs, the mock GPU driver, and the example.

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "io/data.hpp"
#include "support/shell.hpp"

namespace oneside::testing {
namespace {

using ::testing::ContainsRegex;
using ::testing::HasSubstr;

constexpr std::chrono::seconds kDeadline(110);

class Jobs : public ::testing::Test {
 protected:
  Outcome in_directory(const std::string& command) const {
    return shell(fmt::format("cd '{}' && {}", directory.path().string(), command), kDeadline);
  }

  static std::string job(const std::string& options,
                         const std::string& filter = "-SpecialSetup.*") {
    return fmt::format("oneside run {} io_pe --gtest_brief=1 --gtest_filter='{}'", options, filter);
  }

  static void expect_to_pass(const Outcome& run) {
    EXPECT_EQ(run.status, 0) << run.out << run.err;
    EXPECT_THAT(run.out, ContainsRegex("PASSED  . [1-9]"));
  }

  void expect_weights_to_load(const std::string& options) const {
    const std::string table = R"({"__metadata__":{"format":"pt"},
        "bias":{"dtype":"F32","shape":[1],"data_offsets":[0,4]},
        "matrix":{"dtype":"BF16","shape":[1001,3],"data_offsets":[4,6010]}})";
    const uint64_t length = table.size();
    const float bias = 2.5;
    const std::string model = std::string(reinterpret_cast<const char*>(&length), 8) + table +
                              std::string(reinterpret_cast<const char*>(&bias), 4) + noise(6006);
    write_file(directory.path() / "model", model);
    write_file(directory.path() / "cut", model.substr(0, 3000));
    write_file(directory.path() / "text", "no model at all");
    const Outcome run = in_directory(fmt::format("oneside run {} weights model model", options));
    EXPECT_EQ(run.status, 0) << run.err;
    EXPECT_THAT(run.out, ContainsRegex("2 tensors.*every copy matches.*bias .*starts with 2.5"));
    for (const std::string bad : {"cut", "text"}) {
      const Outcome refused = in_directory(fmt::format("oneside run {} weights {}", options, bad));
      EXPECT_EQ(refused.status, 1);
      EXPECT_THAT(refused.err, HasSubstr("truncated"));
    }
  }

  ScratchDirectory directory;
};

TEST_F(Jobs, OfOne) { expect_to_pass(in_directory(job("-n 1 --cpu"))); }
TEST_F(Jobs, OfTwo) { expect_to_pass(in_directory(job("-n 2 --cpu"))); }
TEST_F(Jobs, OfFive) { expect_to_pass(in_directory(job("-n 5 --cpu"))); }
TEST_F(Jobs, Checked) { expect_to_pass(in_directory(job("-n 3 --cpu --check"))); }
TEST_F(Jobs, OfManyPes) { expect_to_pass(in_directory(job("-n 19 --cpu", "OpenShmem.*"))); }

TEST_F(Jobs, WherePesCannotAllMapEachOther) {
  if (!WITH_UCX) GTEST_SKIP() << "built without UCX; install libucx-dev";
  expect_to_pass(in_directory("UCX_TLS=tcp,self UCX_NET_DEVICES=lo ONESIDE_ISLAND_SIZE=2 " +
                              job("-n 3 --cpu")));
}

TEST_F(Jobs, OnAGpu) {
  if (!have_gpu()) GTEST_SKIP() << "there is no GPU";
  expect_to_pass(in_directory(job("-n 3")));
  expect_weights_to_load("-n 2");
}

TEST_F(Jobs, TheExampleLoadsWeights) { expect_weights_to_load("-n 3 --cpu"); }

TEST_F(Jobs, OnePeExplainsEachFailure) {
  const Outcome run = in_directory(job("-n 3 --cpu", "Load.FailsAlike*"));
  EXPECT_EQ(std::ranges::count(run.err, '\n'), 11) << run.err;
  EXPECT_THAT(run.err, HasSubstr("PE 2: nvshmemx_file_load: cannot open absent: No such file"));
  EXPECT_THAT(run.err, HasSubstr("the PEs give sizes from 8 to 10"));
}

TEST_F(Jobs, OnAFullDisk) {
  const std::string small_disk =
      "unshare -rm sh -c \"mount -t tmpfs -o size=5m none . && cd $PWD && ";
  if (in_directory(small_disk + "true\"").status != 0) GTEST_SKIP() << "no user namespaces";
  expect_to_pass(in_directory(small_disk + job("-n 2 --cpu", "SpecialSetup.OnAFullDisk") + '"'));
}

TEST_F(Jobs, AKillAtAnyStepOfASaveLeavesTheOldFileOrTheNew) {
  const auto path = directory.path() / "file";
  const std::string saved = noise(3 * MiB + 1, 0) + noise(3 * MiB + 1, 1);
  int old_files = 0, new_files = 0;
  for (const int victim : {0, 1}) {
    // The victim dies at its first system call, then at its second, until it has no more.
    for (int calls = 0;; ++calls) {
      write_file(path, "old");
      const Outcome run = in_directory(fmt::format(
          "VICTIM={} CALLS={} {}", victim, calls, job("-n 2 --cpu", "SpecialSetup.KilledInASave")));
      const std::string now = read_file(path);
      ASSERT_TRUE(now == saved || (now == "old" && run.status != 0)) << victim << ' ' << calls;
      if (run.status == 0) break;
      ASSERT_EQ(run.status, 137) << run.out << run.err;
      ++(now == saved ? new_files : old_files);
    }
    EXPECT_EQ(listing(directory.path()), "file");
  }
  EXPECT_GE(old_files, 8);
  EXPECT_EQ(new_files, 1);
}

#if ONESIDE_WITH_CUDA

/// Runs the tests that need a driver against the mock, and gives the most that was pinned.
size_t pinned_with_mock(const std::string& variables, const std::string& filter) {
  const Outcome run = shell(fmt::format("{} {} io_test --gtest_filter='{}'",
                                        libraries_first_from("mock_gpu"), variables, filter),
                            kDeadline);
  EXPECT_EQ(run.status, 0) << run.out << run.err;
  EXPECT_THAT(run.out, ::testing::Not(HasSubstr("no GPU")));
  return std::stoull(run.err.substr(run.err.rfind(' ')));
}

TEST(MockDriver, EverythingHoldsWithTheLeastPinnedMemory) {
  EXPECT_EQ(pinned_with_mock("ONESIDE_FILE_PINNED=8M", "*Gpu*:-Jobs.*:*/buffered"), 8 * MiB);
}

TEST(MockDriver, PinnedMemoryIsBoundedByDefault) {
  const size_t pinned = pinned_with_mock("", "Gpu/GpuStreams.ManyThreads*/buffered");
  EXPECT_GT(pinned, 128 * MiB);
  EXPECT_LE(pinned, 256 * MiB);
}

#endif

}  // namespace
}  // namespace oneside::testing
