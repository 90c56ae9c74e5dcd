#pragma once

#include <atomic>
#include <cstddef>
#include <functional>
#include <string_view>

// The program's own pread, pwrite, fdatasync, fsync and rename, which the library's calls reach.

namespace oneside::testing {

struct SystemCall {
  std::string_view name;
  size_t offset = 0;
  size_t bytes = 0;  ///< A hook may lower it.
  bool direct = false;

  bool covers(size_t byte) const { return offset <= byte && byte < offset + bytes; }
};

/// While it lives, `hook` sees each call first, on any thread, and returns an errno for it or 0.
class Interception {
 public:
  explicit Interception(std::function<int(SystemCall&)> hook);
  Interception(const Interception&) = delete;
  Interception& operator=(const Interception&) = delete;
  ~Interception();

 private:
  std::function<int(SystemCall&)> hook_;
};

/// Fails the calls named `name` that touch `byte` of a file, as a bad sector does.
inline Interception failing(std::string_view name, size_t byte, int number) {
  return Interception(
      [=](SystemCall& call) { return call.name == name && call.covers(byte) ? number : 0; });
}

/// Adds up the bytes that are asked for in each I/O mode.
struct Traffic {
  std::atomic<size_t> buffered = 0;
  std::atomic<size_t> direct = 0;
  Interception interception{[this](SystemCall& call) {
    (call.direct ? direct : buffered) += call.bytes;
    return 0;
  }};
};

}  // namespace oneside::testing
