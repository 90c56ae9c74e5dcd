#include <fmt/format.h>

#include <iostream>

#include "bootstrap/launchers/starting_test.hpp"

// Sharing a real GPU under the real MPS, and ending jobs whose kernels are running.

namespace oneside::testing {
namespace {

constexpr const char* kKernelsRun = "[ $(grep -sc ready out) = 3 ]";
constexpr const char* kMpsServerStarts = "grep -sq 'cuda-mps-serve[r]' /proc/[0-9]*/cmdline";

class OneGpu : public JobTest {
 protected:
  void SetUp() override {
    if (!have_gpu() || !installed("nvidia-cuda-mps-control")) GTEST_SKIP() << "no GPU with MPS";
  }

  Outcome on_gpu(const std::string& script) const {
    return run(R"(visible=${CUDA_VISIBLE_DEVICES:-0}; export CUDA_VISIBLE_DEVICES=${visible%%,*}
      )" + script);
  }

  /// Starts three PEs in `mode` and does `blow` to them once `moment` holds, where $! is the
  /// launcher and ./pid1 names PE 1. Expects `status`, nothing left within `limit_ms`, and a GPU
  /// that runs the next job.
  void expect_abort(const std::string& mode, const std::string& blow, int status, int limit_ms,
                    const std::string& moment = kKernelsRun) {
    const Outcome job = on_gpu(fmt::format(R"(ulimit -c 0; ls /dev/shm >shared-before
      oneside run -n 3 sh -c 'echo $$ >pid$ONESIDE_PE; exec gpu_starter {}' >out &
      until {}; do kill -0 $! || exit 99; sleep 0.01; done
      start=$(date +%s%3N); {}; wait $!; status=$?; await_gone
      echo $(($(date +%s%3N) - start))
      ls /dev/shm | comm -13 shared-before - | grep -i cuda >shared-left
      exit $status)",
                                           mode, moment, blow));
    ASSERT_EQ(job.status, status) << job.err;
    std::cout << "milliseconds to end: " << job.out << job.err;
    EXPECT_LT(std::stoi(job.out), limit_ms);
    EXPECT_EQ(file("shared-left"), "");
    EXPECT_EQ(sorted_lines(on_gpu("oneside run -n 2 gpu_starter ring").out), rings({2}));
  }
};

TEST_F(OneGpu, PesShareItUnderMpsOrWithout) {
  const std::pair<const char*, const char*> cases[] = {
      {"oneside run -n 3 gpu_starter ring", "MPS 1"},
      {"ONESIDE_MPS=0 oneside run -n 3 gpu_starter ring", "MPS 0"},
      {"oneside run -n 3 $(command -v mpirun >/dev/null && echo --mpi) gpu_starter ring", "MPS 1"},
  };
  for (const auto& [command, mps] : cases) {
    const Outcome job = on_gpu(command);
    EXPECT_EQ(job.status, 0) << command << "\n" << job.err;
    EXPECT_EQ(sorted_lines(job.out), rings({3})) << command;
    EXPECT_THAT(sorted_lines(job.err), ::testing::Contains(mps).Times(3)) << command;
  }
}

TEST_F(OneGpu, AKilledPeEndsWaitingKernels) {
  expect_abort("wait", "kill -KILL $(cat pid1)", 137, 2000);
}

TEST_F(OneGpu, CtrlCEndsWaitingKernels) { expect_abort("wait", "kill -INT $!", 130, 2000); }

TEST_F(OneGpu, AKilledLauncherEndsWaitingKernels) {
  expect_abort("wait", "kill -KILL $!", 137, 2000);
}

TEST_F(OneGpu, CtrlCEndsAJobWhoseMpsServerIsStillStarting) {
  expect_abort("wait", "kill -INT $!", 130, 2000, kMpsServerStarts);
}

TEST_F(OneGpu, ACrashEndsKernelsThatNeverLook) {
  expect_abort("spin", "kill -SEGV $(cat pid1)", 139, 10000);
}

}  // namespace
}  // namespace oneside::testing
