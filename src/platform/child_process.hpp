#pragma once

#include <sys/types.h>

#include <functional>
#include <optional>
#include <string>

#include "platform/deadline.hpp"
#include "platform/descriptor.hpp"

// Forking. The caller has no other threads, unless the child does nothing but exec.

namespace oneside {

struct Pipe {
  Descriptor read_end;
  Descriptor write_end;

  static Pipe create();
};

/// Starts a child that leads a new process group, has default signal handling and dies with this
/// thread. It runs `work` and exits: with 0, or with 1 after writing the error to `error_fd`.
pid_t fork_child(const std::function<void()>& work, int error_fd = STDERR_FILENO);

/// Owns such a child, for work that may hang or crash, as a call into a driver may.
class ChildProcess {
 public:
  explicit ChildProcess(const std::function<void()>& work) : pid_(fork_child(work)) {}
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;
  /// Kills its process group, unless wait() has seen it exit. It does not block: a driver can take
  /// seconds to let a process go.
  ~ChildProcess();

  /// Its status as waitpid gives it; nothing if the deadline passes or `interrupt` becomes readable
  /// first.
  std::optional<int> wait(Deadline deadline, int interrupt = -1);

 private:
  pid_t pid_;
  std::optional<int> status_;
};

/// Reads until the end of `file`; nothing if the deadline passes first.
std::optional<std::string> read_to_end(const Descriptor& file, Deadline deadline = {});

struct Captured {
  bool succeeded = false;
  std::string output;
};

/// Runs `work` in a child and returns what it wrote to standard output and error. The child is
/// killed at the deadline, or when `interrupt` becomes readable.
Captured capture(const std::function<void()>& work, Deadline deadline, int interrupt = -1);

}  // namespace oneside
