#pragma once

#include <cstddef>
#include <span>
#include <utility>
#include <vector>

#include "bootstrap/deadline.hpp"
#include "platform/descriptor.hpp"

namespace oneside {

template <class T>
std::span<const std::byte> bytes_of(const T& value) {
  return std::as_bytes(std::span(&value, 1));
}

template <class T>
std::span<std::byte> writable_bytes_of(T& value) {
  return std::as_writable_bytes(std::span(&value, 1));
}

/// Owns a Unix stream socket, or none. A forked child does not inherit it, so its other end
/// learns of this process's death whatever children live on.
///
/// A transfer returns false if the other end has gone or the deadline passes.
class Socket {
 public:
  Socket() = default;
  static Socket create();
  /// The next connection to this listening socket; none, with errno set, if there is none.
  Socket accept() const;

  Socket(Socket&& other) noexcept
      : fd_(std::exchange(other.fd_, -1)), generation_(other.generation_) {}
  Socket& operator=(Socket other) noexcept {
    std::swap(fd_, other.fd_);
    std::swap(generation_, other.generation_);
    return *this;
  }
  ~Socket();

  int get() const;
  explicit operator bool() const { return get() >= 0; }
  bool peer_is_same_user() const;

  bool send(std::span<const std::byte> data, Deadline deadline = {}) const;
  bool receive(std::span<std::byte> data, Deadline deadline = {}) const;

  /// Passes copies of `files`, of which any may be -1.
  bool send_files(std::span<const int> files) const;
  /// Fills `files`, as many as were sent.
  bool receive_files(std::span<Descriptor> files) const;

  /// Shows POLLRDHUP at the other end, which can still send.
  void hang_up() const;

 private:
  template <class Open>
  static Socket enrol(Open open);

  int fd_ = -1;
  unsigned generation_ = 0;  ///< Forks between the first process and the owner.
};

/// Raises the soft limit on open files, as far as allowed, if `count` more might not fit.
void make_room_for_files(size_t count);

}  // namespace oneside
