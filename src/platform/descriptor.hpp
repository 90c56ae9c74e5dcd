#pragma once

#include <unistd.h>

#include <utility>

namespace oneside {

/// Owns a file descriptor, or none.
class Descriptor {
 public:
  Descriptor() = default;
  /// One that took the number of a closed standard stream gets another, or the program's prints
  /// would go to it.
  explicit Descriptor(int fd)
      : fd_(fd >= 0 && fd <= STDERR_FILENO ? off_standard_streams(fd) : fd) {}
  Descriptor(Descriptor&& other) noexcept : fd_(other.release()) {}
  Descriptor& operator=(Descriptor other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Descriptor() {
    if (fd_ >= 0) ::close(fd_);
  }

  int get() const { return fd_; }
  int release() { return std::exchange(fd_, -1); }
  explicit operator bool() const { return fd_ >= 0; }

 private:
  static int off_standard_streams(int fd);

  int fd_ = -1;
};

/// Opens /dev/null for each standard stream that is closed, so that no descriptor of another
/// library, such as CUDA or UCX, takes its number.
void fill_standard_streams();

}  // namespace oneside
