#include "bench/plan.hpp"

#include <gmock/gmock.h>

#include "platform/error.hpp"

namespace oneside::bench {
namespace {

using ::testing::ElementsAre;

std::vector<size_t> sizes(const std::vector<std::string>& words, int pes) {
  const Plan plan = parse_plan(words);
  return plan.sizes_for(plan.operations.front(), pes);
}

TEST(Plan, SizesGrowByTheFactor) {
  EXPECT_THAT(sizes({"allreduce", "-b", "8", "-e", "1K", "-f", "4"}, 2),
              ElementsAre(8, 32, 128, 512));
  EXPECT_THAT(sizes({"put", "-b", "0", "-e", "9", "-f", "1.5"}, 2), ElementsAre(1, 2, 3, 4, 6, 9));
  EXPECT_THAT(sizes({"put", "-b", "7", "-e", "1T", "-f", "1e15"}, 2), ElementsAre(7));
}

TEST(Plan, SizesHoldWholeElementsForEachPe) {
  EXPECT_THAT(sizes({"allreduce", "-b", "1", "-e", "8", "-d", "half"}, 3), ElementsAre(2, 4, 8));
  EXPECT_THAT(sizes({"alltoall", "-e", "64"}, 3), ElementsAre(12, 24, 60));
}

TEST(Plan, ABoundThatIsNotGivenMakesWayForTheOther) {
  EXPECT_THAT(sizes({"allreduce", "-b", "1G"}, 2), ElementsAre(GiB));
  EXPECT_THAT(sizes({"allreduce", "-e", "4"}, 2), ElementsAre(4));
}

TEST(Plan, TheCallerSuitsTheBackendAndTheOperation) {
  const Plan usual = parse_plan({"all"}), kernel = parse_plan({"all", "--from", "kernel"});
  EXPECT_EQ(usual.caller_for(Operation::put, false), Caller::host);
  EXPECT_EQ(usual.caller_for(Operation::put, true), Caller::stream);
  EXPECT_EQ(kernel.caller_for(Operation::put, true), Caller::block);
  EXPECT_EQ(kernel.caller_for(Operation::atomic, true), Caller::thread);
}

TEST(Plan, KernelsRefuseSumsThatTheyLack) {
  const Plan plan = parse_plan({"allreduce", "--from", "warp", "-d", "int64"});
  EXPECT_THROW(plan.require_fit(2, true), Error);
}

}  // namespace
}  // namespace oneside::bench
