#pragma once

#include <unistd.h>

#include <cerrno>
#include <utility>

#include "errors.hpp"

namespace soft_nic {

/// Owns a file descriptor. The library is preloaded into any program, so it cannot link to
/// src/platform, which may be built with a sanitizer.
class File {
 public:
  File() = default;
  /// Takes the result of a system call, and throws its error as a Refusal.
  explicit File(int fd) : fd_(fd) {
    if (fd < 0) throw Refusal{errno};
  }
  File(File&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  File& operator=(File other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~File() {
    if (fd_ >= 0) ::close(fd_);
  }

  int get() const { return fd_; }

 private:
  int fd_ = -1;
};

}  // namespace soft_nic
