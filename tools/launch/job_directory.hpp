#pragma once

#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>

#include "bootstrap/bootstrap_info.hpp"
#include "bootstrap/launcher_env.hpp"
#include "platform/error.hpp"

namespace oneside {

/// A private directory for the files of MPS and mpirun. It is named at once, so that either of two
/// processes can remove it, and made only if it is needed.
class JobDirectory {
 public:
  JobDirectory() {
    // The sockets inside it must fit a path of 108 bytes.
    constexpr size_t longest_parent = 40;
    const std::string parent = environment_text("TMPDIR");
    const bool usable = parent.starts_with('/') && parent.size() <= longest_parent &&
                        ::access(parent.c_str(), W_OK) == 0;
    path_ = std::filesystem::path(usable ? parent : "/tmp") /
            ("oneside-" + JobCredentials::random().to_string().substr(0, 12));
  }

  const std::filesystem::path& make() {
    if (!made_ && ::mkdir(path_.c_str(), S_IRWXU) != 0) fail_errno("make " + path_.string());
    made_ = true;
    return path_;
  }

  void remove() const {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

 private:
  std::filesystem::path path_;
  bool made_ = false;
};

}  // namespace oneside
