#pragma once

#include <filesystem>
#include <optional>
#include <vector>

#include "launch/process.hpp"

namespace oneside {

/// A control daemon of NVIDIA's Multi-Process Service, under which the kernels of several processes
/// run on a GPU at the same time.
class Mps {
 public:
  /// The daemon that CUDA programs in this environment would reach, if one answers.
  static std::optional<Mps> find_running(int interrupt);

  /// Starts a daemon whose files are all in `directory`. Throws, with the reason, if it does not
  /// come up. The caller adopts orphans and has no children.
  static Mps start(const std::filesystem::path& directory, int interrupt);

  /// What a client needs in its environment to reach this daemon.
  const Variables& variables() const { return variables_; }

  /// The processes of a daemon that start() made; none for one that was found.
  const std::vector<pid_t>& processes() const { return processes_; }

  /// Stops the GPU work of those of `pids` that are clients, after which they are safe to kill.
  void terminate_clients(const std::vector<pid_t>& pids, Deadline deadline) const;

  /// Asks a daemon that start() made to quit, and waits until it has or the deadline passes.
  void quit(Deadline deadline) const;

 private:
  explicit Mps(Variables variables) : variables_(std::move(variables)) {}

  Captured control(const std::vector<std::string>& arguments, const std::string& input,
                   Deadline deadline, int interrupt = -1) const;
  std::vector<pid_t> list(const std::string& request, Deadline deadline) const;

  Variables variables_;
  std::vector<pid_t> processes_;
};

}  // namespace oneside
