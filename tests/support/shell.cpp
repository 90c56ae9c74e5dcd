#include "support/shell.hpp"

#include <sys/wait.h>

#include <cstdlib>
#include <fstream>
#include <sstream>

#include "platform/error.hpp"

namespace oneside::testing {

namespace fs = std::filesystem;

namespace {

/// tests/bin of the build tree, wherever that has been copied.
fs::path test_programs() { return fs::read_symlink("/proc/self/exe").parent_path(); }

/// No job of a test opens a machine's own NIC, unless the test insists on a transport that does.
[[maybe_unused]] const int kept_off_nics = ::setenv("NVSHMEM_REMOTE_TRANSPORT", "none", 1);

}  // namespace

Outcome shell(const std::string& command, std::chrono::seconds deadline) {
  const ScratchDirectory scratch;
  std::ofstream(scratch.path() / "command") << command << '\n';
  const int status = std::system(
      fmt::format("PATH='{0}/../../bin':'{0}':\"$PATH\" timeout -k 5 {1} bash '{2}/command' "
                  "</dev/null >'{2}/out' 2>'{2}/err'",
                  test_programs().string(), deadline.count(), scratch.path().string())
          .c_str());
  return {WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status),
          read_file(scratch.path() / "out"), read_file(scratch.path() / "err")};
}

std::string libraries_first_from(const std::string& directory) {
  // An empty entry would stand for the current directory.
  return fmt::format("LD_LIBRARY_PATH='{}'${{LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}}",
                     (test_programs() / directory).string());
}

bool have_gpu() {
  static const bool found = shell("oneside info").out.find("  GPU 0 ") != std::string::npos;
  return found;
}

ScratchDirectory::ScratchDirectory() {
  std::string name = fs::temp_directory_path() / "scratch-XXXXXX";
  if (::mkdtemp(name.data()) == nullptr) fail_errno("make a scratch directory");
  path_ = name;
}

ScratchDirectory::~ScratchDirectory() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

std::string read_file(const fs::path& path) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return text.str();
}

}  // namespace oneside::testing
