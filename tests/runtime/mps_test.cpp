// The grids of PEs that share a GPU, on a mock that aborts on those that can keep a late peer from
// starting its own.

#include <fmt/core.h>

#include "launch/job_test.hpp"

namespace oneside::testing {
namespace {

class UnderMockMps : public JobTest {
 protected:
  std::string launches(int pes, int sms, const std::string& environment = "") const {
    const Outcome job =
        run(fmt::format("rm -rf memory; mkdir memory; MOCK_DIRECTORY=$PWD/memory ONESIDE_MPS=0 {} "
                        "oneside run -n {} env MOCK_MPS_SMS={} ONESIDE_MPS_SHARE=12 "
                        "CUDA_MPS_ACTIVE_THREAD_PERCENTAGE=12 mps_pe",
                        environment, pes, sms));
    EXPECT_EQ(job.status, 0) << job.err;
    return job.out;
  }
};

TEST_F(UnderMockMps, WhatWaitsForPeersIsOnePairOrAWholeShare) {
  for (const auto& [pes, sms] : {std::pair{2, 58}, {3, 36}, {4, 16}}) {
    EXPECT_EQ(launches(pes, sms),
              "one team: after all have come, copy, one pair, whole share\n"
              "several: after all have come, one pair\n")
        << pes << " PEs";
  }
}

TEST_F(UnderMockMps, AGridThatMayNotFillItsShareStartsBehindOnePair) {
  EXPECT_EQ(launches(2, 58, "ONESIDE_MAX_BLOCKS=7"),
            "one team: after all have come, one pair\n"
            "several: after all have come, one pair\n");
}

TEST_F(UnderMockMps, MoreThanFourPesWaitInLargerClustersThatLeaveOtherTeamsRoom) {
  for (const auto& [pes, sms] : {std::pair{5, 10}, {5, 16}, {8, 8}}) {
    EXPECT_EQ(launches(pes, sms),
              "one team: after all have come, copy, one heavy cluster, one light cluster, "
              "whole share\n"
              "several: between barriers, one light cluster\n")
        << pes << " PEs";
  }
}

}  // namespace
}  // namespace oneside::testing
