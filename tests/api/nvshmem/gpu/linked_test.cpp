#include "api/nvshmem/harness/job.hpp"

extern "C" {
int ring_program();
int ring_whole();
int ring_relocatable();
}

namespace oneside::testing {
namespace {

using LinkedLibraries = InGpuJob;

TEST_F(LinkedLibraries, ShareOneRuntimeWithTheProgramInEveryJob) {
  for (int life = 0; life < 2; ++life) {
    join_job();
    EXPECT_EQ(ring_program(), previous_pe());
    EXPECT_EQ(ring_whole(), previous_pe());
    EXPECT_EQ(ring_relocatable(), previous_pe());
    leave_job();
  }
}

}  // namespace
}  // namespace oneside::testing
