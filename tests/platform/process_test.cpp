#include <gtest/gtest.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <csignal>

#include "platform/child_process.hpp"
#include "platform/process_info.hpp"

namespace oneside {
namespace {

using namespace std::chrono_literals;

TEST(ProcessStat, FollowsAChildOfAnyNameUntilItIsReaped) {
  const pid_t child = fork_child([] {
    ::prctl(PR_SET_NAME, "a) R 1 (b");
    ::raise(SIGSTOP);
  });
  siginfo_t event{};
  ::waitid(P_PID, child, &event, WSTOPPED | WEXITED | WNOWAIT);
  EXPECT_EQ(process_stat(child).state, 'T');
  EXPECT_EQ(process_stat(child).parent, ::getpid());
  EXPECT_EQ(process_stat(child).exit_status, 0);

  ::kill(child, SIGKILL);
  ::waitid(P_PID, child, &event, WEXITED | WNOWAIT);
  EXPECT_EQ(process_stat(child).exit_status, SIGKILL);

  ::waitpid(child, nullptr, 0);
  EXPECT_EQ(process_stat(child).state, 0);
  EXPECT_EQ(process_stat(child).parent, 0);
}

TEST(Capture, GivesTheChildsOutputAndItsError) {
  const Captured failed = capture(
      [] {
        ::dprintf(STDOUT_FILENO, "output, ");
        fail(Errc::system, "error");
      },
      Deadline::after(60s));
  EXPECT_FALSE(failed.succeeded);
  EXPECT_EQ(failed.output, "output, error");
  EXPECT_TRUE(capture([] {}, Deadline::after(60s)).succeeded);
}

TEST(Capture, KillsTheChildAtTheDeadline) {
  Pipe held_by_child = Pipe::create();
  EXPECT_FALSE(capture([] { ::pause(); }, Deadline::after(10ms)).succeeded);
  held_by_child.write_end = {};
  EXPECT_EQ(read_to_end(held_by_child.read_end, Deadline::after(60s)), "");
}

}  // namespace
}  // namespace oneside
