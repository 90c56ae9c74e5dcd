#pragma once

#include <gtest/gtest.h>

#include <vector>

#include "api/nvshmem/harness/catalog.hpp"
#include "api/nvshmem/harness/memory.hpp"

// GoogleTest on every PE of a job. All PEs run the same tests in the same order, so a test uses
// EXPECT, and ASSERT only for what is the same on all of them.

/// Runs a Trial with a RunConfig, which may be given as its members.
#define EXPECT_AS_MODELLED(trial, ...) \
  if (const std::string wrong = (trial).check({__VA_ARGS__}); !wrong.empty()) ADD_FAILURE() << wrong

namespace oneside::testing {

inline int me() { return nvshmem_my_pe(); }
inline int n_pes() { return nvshmem_n_pes(); }
inline int next_pe() { return (me() + 1) % n_pes(); }
inline int previous_pe() { return (me() + n_pes() - 1) % n_pes(); }

/// Whether the job's settings let this PE map `pe`.
bool is_mapped(int pe);

/// Initialises the library unless it is; leave_job() is the reverse.
void join_job();
void leave_job();

/// Those of `forms` that this job has: a heap on the host has no kernels.
std::vector<Form> available(std::vector<Form> forms = {Form::host, Form::stream, Form::thread,
                                                       Form::warp, Form::block});

/// What this PE prints while it does `action`.
std::string stderr_of(const std::function<void()>& action);

/// The library stays initialised from one of these tests to the next.
class InJob : public ::testing::Test {
 protected:
  void SetUp() override { join_job(); }
};

class InGpuJob : public InJob {
 protected:
  void SetUp() override;
};

/// For tests that call init themselves.
class BeforeInit : public ::testing::Test {
 protected:
  void SetUp() override { leave_job(); }
  void TearDown() override { leave_job(); }
};

class InForm : public InJob, public ::testing::WithParamInterface<Form> {
 protected:
  static Form form() { return GetParam(); }
  /// Whether every call costs a launch, so that a test should make fewer.
  static bool launches() { return on_gpu() && form() <= Form::stream; }
};

}  // namespace oneside::testing

/// Declares `Suite`, whose tests run in each of the forms listed, or else in all.
#define SUITE_OF_FORMS(Suite, ...)                                               \
  class Suite : public InForm {};                                                \
  GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(Suite);                          \
  INSTANTIATE_TEST_SUITE_P(, Suite, ::testing::ValuesIn(available(__VA_ARGS__)), \
                           [](const auto& test) { return name_of(test.param); })
