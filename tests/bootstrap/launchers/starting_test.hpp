#pragma once

#include "launch/job_test.hpp"

namespace oneside::testing {

/// What the starter programs print, sorted, for jobs of these sizes.
inline std::vector<std::string> rings(const std::vector<int>& sizes) {
  std::string lines;
  for (const int size : sizes) {
    for (int pe = 0; pe < size; ++pe) {
      lines += std::to_string(pe) + " of " + std::to_string(size) + "\n";
    }
  }
  return sorted_lines(lines);
}

/// Starts jobs through the public API, with the heap in host memory.
class Starting : public JobTest {
 protected:
  /// Leaks are not looked for, as every MPI has them.
  Outcome start(const std::string& script) const {
    return run(
        "export ONESIDE_CPU=1 ASAN_OPTIONS=detect_leaks=0 OMPI_ALLOW_RUN_AS_ROOT=1 "
        "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_rmaps_base_oversubscribe=1\n" +
        script);
  }

  void expect_rings(const std::string& script, const std::vector<int>& sizes) const {
    SCOPED_TRACE(script);
    expect_rings(start(script), sizes);
  }

  static void expect_rings(const Outcome& job, const std::vector<int>& sizes) {
    EXPECT_EQ(job.status, 0) << job.err;
    EXPECT_EQ(sorted_lines(job.out), rings(sizes)) << job.err;
  }

  void expect_refusal(const std::string& script, const std::string& words) const {
    const Outcome job = start(script);
    EXPECT_NE(job.status, 0) << script;
    EXPECT_THAT(job.err, HasSubstr(words)) << script;
  }
};

}  // namespace oneside::testing
