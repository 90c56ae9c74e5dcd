#pragma once

#include <chrono>
#include <filesystem>
#include <string>

namespace oneside::testing {

struct Outcome {
  int status;  ///< As a shell gives it: 128 and the signal for a killed command.
  std::string out;
  std::string err;
};

/// Runs a bash command with the built `oneside`, the examples and the test programs first on PATH.
/// Past `deadline` its process group is ended and the status is 124, or 137 if that took SIGKILL.
/// NVSHMEM_REMOTE_TRANSPORT is none, so a job has only TCP and shared memory unless it asks.
Outcome shell(const std::string& command, std::chrono::seconds deadline = std::chrono::seconds(60));

/// A shell assignment that puts `directory`, which lies beside the test programs, first on the
/// library path.
std::string libraries_first_from(const std::string& directory);

/// Whether `oneside` finds a GPU. Tests that need one skip without it.
bool have_gpu();

/// An empty directory that goes when this does.
class ScratchDirectory {
 public:
  ScratchDirectory();
  ScratchDirectory(const ScratchDirectory&) = delete;
  ScratchDirectory& operator=(const ScratchDirectory&) = delete;
  ~ScratchDirectory();

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

std::string read_file(const std::filesystem::path& path);

}  // namespace oneside::testing
