#include <gmock/gmock.h>

#include <fstream>

#include "support/shell.hpp"

namespace oneside::testing {
namespace {

using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::Not;

void expect_every_row_and_nothing_left(const std::string& options) {
  const ScratchDirectory scratch;
  const Outcome run =
      shell("oneside bench file -n 3 --size 9000001 " + options + scratch.path().string());
  EXPECT_EQ(run.status, 0) << run.out << run.err;
  EXPECT_THAT(run.out,
              ContainsRegex("new +file_save +3 .*cached +read.copy +1 .*cached +cuFileRead +1 "
                            ".*cached +file_load +3 .*Wrong values: 0 OK"));
  EXPECT_THAT(run.out, ContainsRegex("cold +file_load +1 .*cold +file_load +3 |no row is cold"));
  EXPECT_TRUE(std::filesystem::is_empty(scratch.path()));
}

TEST(File, TimesEveryMethodOnAScratchFile) { expect_every_row_and_nothing_left("--cpu "); }

TEST(File, TimesEveryMethodOnAGpu) {
  if (!have_gpu()) GTEST_SKIP() << "no GPU";
  expect_every_row_and_nothing_left("");
}

TEST(File, OnlyReadsTheUsersFileAndWritesJson) {
  const ScratchDirectory scratch;
  const auto path = scratch.path() / "my file";
  const std::string data(2'000'003, 'x');
  std::ofstream(path) << data;
  const Outcome run =
      shell("oneside run -n 2 --cpu oneside bench --json file '" + path.string() + "'");
  EXPECT_EQ(run.status, 0) << run.err;
  EXPECT_THAT(run.out, ContainsRegex("^\\{.*\"size\": 2000003.*rate_gb_per_s.*cached_over_plain"));
  EXPECT_THAT(run.out, Not(HasSubstr("file_save")));
  EXPECT_TRUE(read_file(path) == data);
}

TEST(File, NoticesOneWrongByte) {
  const ScratchDirectory scratch;
  const Outcome run = shell("FAULT=wrong-byte oneside run -n 2 --cpu faulty_bench file --size 2M " +
                            scratch.path().string());
  EXPECT_EQ(run.status, 1);
  EXPECT_THAT(run.out, ContainsRegex("cached +file_load +2 +[0-9.]+ +[0-9.]+ +[13]\n"));
  EXPECT_THAT(run.out, ContainsRegex("cached +cuFileRead +1 +[0-9.]+ +[0-9.]+ +0\n"));
}

TEST(File, ExplainsAMistake) {
  const std::pair<std::string, std::string> mistakes[] = {{"/nonexistent", "give a file to read"},
                                                          {"/tmp --size 4K", "1M or more"},
                                                          {"/tmp --size 100T", "lower --size"},
                                                          {"--from warp", "bench file --help"}};
  for (const auto& [arguments, explanation] : mistakes) {
    const Outcome run = shell("oneside bench file --cpu -n 2 " + arguments);
    EXPECT_EQ(run.status, 2) << arguments;
    EXPECT_EQ(run.out, "") << arguments;
    EXPECT_THAT(run.err, HasSubstr(explanation));
  }
}

}  // namespace
}  // namespace oneside::testing
