#pragma once

#include <sys/types.h>

#include <array>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "launch/launch.hpp"
#include "platform/child_process.hpp"

namespace oneside {

/// A program cannot be run. The status is a shell's: 127 if it is missing, otherwise 126.
class CannotRun : public std::runtime_error {
 public:
  CannotRun(int status, const std::string& message) : runtime_error(message), status_(status) {}
  int status() const { return status_; }

 private:
  int status_;
};

/// The executable file called `name` in a directory of PATH.
std::optional<std::string> find_on_path(const std::string& name);

/// The file that `name` means: a path, or else on PATH, or else in this directory. Throws
/// CannotRun.
std::string find_program(const std::string& name);

/// What are to be a process's standard input, output and error.
using Streams = std::array<int, 3>;

struct Spawn {
  std::vector<std::string> command;
  Variables variables{};
  Streams streams{STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO};
  /// Wait until the program has replaced the child, and throw CannotRun if it could not.
  bool confirm = true;
  int cpu = -1;  ///< The one CPU to run on, or any.
};

/// Starts a child that leads a new process group and dies with this thread. It gets the signal
/// handling and the file limit that a program expects, not the launcher's.
pid_t spawn(const Spawn& what);

/// Lifts this process's limit on open files as far as allowed, and returns it.
size_t lift_file_limit();

void set_variables(const Variables& variables);

/// Replaces this process with `command`. Throws CannotRun.
[[noreturn]] void execute(const std::vector<std::string>& command);

/// As a shell gives it: the exit status, or 128 and the signal.
int shell_status(int wait_status);

}  // namespace oneside
