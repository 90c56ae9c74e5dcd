#include <gtest/gtest.h>
#include <sys/wait.h>

#include <csignal>

#include "launch/process.hpp"
#include "launch/process_tree.hpp"

namespace oneside {
namespace {

TEST(Process, ItsStatusIsKnownBeforeItIsReaped) {
  const pid_t child = spawn({{"sleep", "500"}});
  siginfo_t event{};
  ::kill(child, SIGSTOP);
  ::waitid(P_PID, child, &event, WSTOPPED | WNOWAIT);
  EXPECT_EQ(status_if_dying(child), 0);

  ::kill(child, SIGKILL);
  ::waitid(P_PID, child, &event, WEXITED | WNOWAIT);
  EXPECT_EQ(shell_status(status_if_dying(child)), 137);
  ::waitpid(child, nullptr, 0);
}

TEST(Process, CaptureGivesUpAtItsDeadline) {
  const Captured stuck = capture([] { ::pause(); }, Deadline::after(std::chrono::milliseconds(10)));
  EXPECT_FALSE(stuck.succeeded);
  EXPECT_GT(::wait(nullptr), 0);
}

}  // namespace
}  // namespace oneside
