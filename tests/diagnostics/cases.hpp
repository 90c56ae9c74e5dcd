#pragma once

#include <fmt/core.h>

#include "launch/job_test.hpp"

namespace oneside::testing {

/// `without_launcher COUNT PROGRAM...` starts PEs that bootstrap by themselves, and prints their
/// statuses in order.
inline constexpr const char* kWithoutLauncher = R"sh(
  without_launcher() {
    local pe pids=()
    for ((pe = 0; pe < $1; ++pe)); do
      MASTER_ADDR=localhost MASTER_PORT=$$ TORCHELASTIC_RUN_ID=$PWD RANK=$pe WORLD_SIZE=$1 \
        LOCAL_WORLD_SIZE=$1 "${@:2}" &
      pids+=($!)
    done
    for pe in "${pids[@]}"; do
      wait "$pe" 2>/dev/null
      echo "status $?"
    done 2>/dev/null
  }
)sh";

/// One job and how it must end.
struct Case {
  const char* name;
  /// What follows `oneside run`.
  const char* job;
  int status;
  /// A regular expression for all that the job says, less "oneside: "; empty for nothing.
  const char* says;
  /// Whether a case of the host's is worth a job on the GPU too.
  bool on_gpu_too = false;
};

inline void PrintTo(const Case& job, std::ostream* out) { *out << job.job; }

/// The suites whose names start with Gpu need one.
class Diagnostics : public JobTest {
 protected:
  void SetUp() override {
    if (on_gpu() && !have_gpu()) GTEST_SKIP() << "there is no GPU";
  }

  static bool on_gpu() {
    const auto* const test = ::testing::UnitTest::GetInstance()->current_test_info();
    return std::string_view(test->test_suite_name()).starts_with("Gpu");
  }

  /// Runs `script` with the heap on the GPU or the host. If a PE marks the time, all must be over
  /// soon after.
  Outcome start(const std::string& script) const {
    Outcome outcome =
        run(fmt::format("export ONESIDE_CPU={}; {}{}\nstatus=$?; date +%s%3N >end; exit $status",
                        on_gpu() ? 0 : 1, kWithoutLauncher, script));
    if (const size_t mark = outcome.out.rfind("at 1"); mark != std::string::npos) {
      // On a GPU this includes the end of MPS, while other tests' daemons come and go.
      EXPECT_LT(std::stol(file("end")) - std::stol(outcome.out.substr(mark + 3)),
                on_gpu() ? 5000 : 2000)
          << "milliseconds";
    }
    return outcome;
  }

  static void expect_to_say(const std::string& said, const std::string& pattern) {
    if (pattern.empty()) {
      EXPECT_EQ(said, "");
      return;
    }
    EXPECT_THAT(said, ::testing::MatchesRegex("(oneside: )?" + pattern + "\n"));
    EXPECT_EQ(said.find("oneside: ", 1), std::string::npos) << "it was said more than once";
  }
};

class Cases : public Diagnostics, public ::testing::WithParamInterface<Case> {};

inline std::vector<Case> those_for_gpu(std::vector<Case> cases) {
  std::erase_if(cases, [](const Case& each) { return !each.on_gpu_too; });
  return cases;
}

inline std::string name_of(const ::testing::TestParamInfo<Case>& test) { return test.param.name; }

}  // namespace oneside::testing
