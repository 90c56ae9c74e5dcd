#include "platform/child_process.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <csignal>
#include <cstdio>

#include "platform/mapping.hpp"

namespace oneside {

Pipe Pipe::create() {
  int ends[2];
  if (::pipe2(ends, O_CLOEXEC) != 0) fail_errno("open a pipe");
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

pid_t fork_child(const std::function<void()>& work, int error_fd) {
  const pid_t parent = ::getpid();
  const pid_t child = ::fork();
  if (child < 0 && errno == EAGAIN) {
    fail(Errc::system, "cannot start another process; start fewer PEs or raise `ulimit -u`");
  }
  if (child < 0) fail_errno("start a process");
  // Both sides do this, so that the group exists whichever runs first.
  ::setpgid(child, child);
  if (child > 0) return child;

  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (::getppid() != parent) ::_exit(1);
  for (const int signal : {SIGINT, SIGQUIT, SIGTERM, SIGPIPE}) std::signal(signal, SIG_DFL);
  sigset_t none;
  ::sigemptyset(&none);
  ::sigprocmask(SIG_SETMASK, &none, nullptr);
  try {
    work();
    ::_exit(0);
  } catch (const std::exception& error) {
    ::dprintf(error_fd, "%s", error.what());
    ::_exit(1);
  }
}

ChildProcess::~ChildProcess() {
  if (status_) return;
  ::kill(-pid_, SIGKILL);
  ::waitpid(pid_, nullptr, WNOHANG);
}

std::optional<int> ChildProcess::wait(Deadline deadline, int interrupt) {
  while (!status_) {
    if (int status = 0; ::waitpid(pid_, &status, WNOHANG) != 0) {
      status_ = status;
    } else if (deadline.passed() || Deadline::after(Seconds(1e-3)).wait(interrupt, POLLIN)) {
      break;
    }
  }
  return status_;
}

std::optional<std::string> read_to_end(const Descriptor& file, Deadline deadline) {
  std::string text;
  while (deadline.wait(file.get(), POLLIN)) {
    char block[16 * KiB];
    const ssize_t got = ::read(file.get(), block, sizeof block);
    if (got <= 0) return text;
    text.append(block, got);
  }
  return std::nullopt;
}

Captured capture(const std::function<void()>& work, Deadline deadline, int interrupt) {
  // Not a pipe: a daemon that inherits it may write long after this has stopped reading.
  const Descriptor output = create_memory_file("output", 0);
  ChildProcess child([&] {
    ::dup2(output.get(), STDOUT_FILENO);
    ::dup2(output.get(), STDERR_FILENO);
    work();
  });
  const std::optional<int> status = child.wait(deadline, interrupt);
  if (!status) return {};
  ::lseek(output.get(), 0, SEEK_SET);
  return {status == 0, read_to_end(output).value_or("")};
}

}  // namespace oneside
