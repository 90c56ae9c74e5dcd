#pragma once

#include <sys/socket.h>

#include <cstddef>
#include <functional>
#include <span>
#include <utility>
#include <vector>

#include "platform/deadline.hpp"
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

/// Adds one PE's or node's `part` of an exchange to the `total` of others.
using Merge = std::function<void(std::vector<std::byte>& total, std::span<const std::byte> part)>;
inline void append_bytes(std::vector<std::byte>& total, std::span<const std::byte> part) {
  total.insert(total.end(), part.begin(), part.end());
}
/// A longer part can only be garbage.
inline constexpr size_t kMostExchangeBytes = GiB;

/// Owns a stream socket, or none. A forked child does not inherit it, so its other end learns of
/// this process's death whatever children live on.
///
/// A transfer returns false if the other end has gone or the deadline passes.
class Socket {
 public:
  Socket() = default;
  /// None if the kernel has no such `family`.
  static Socket create(int family = AF_UNIX);
  /// Takes over a connection that other processes hold too. It closes with the last of them.
  static Socket share(Descriptor copy);
  /// The next connection to this listening socket; none, with errno set, if there is none.
  Socket accept() const;

  Socket(Socket&& other) noexcept { swap(other); }
  Socket& operator=(Socket other) noexcept {
    swap(other);
    return *this;
  }
  ~Socket();

  int get() const;
  explicit operator bool() const { return get() >= 0; }
  bool peer_is_same_user() const;

  bool send(std::span<const std::byte> data, Deadline deadline = {}) const;
  bool receive(std::span<std::byte> data, Deadline deadline = {}) const;

  /// A string or a vector, with its length.
  template <class List>
  bool send_list(const List& list, Deadline deadline) const {
    return send(bytes_of(uint64_t{list.size()}), deadline) &&
           send(std::as_bytes(std::span(list)), deadline);
  }
  /// False too if it has more than `most` entries.
  template <class List>
  bool receive_list(List& list, size_t most, Deadline deadline) const {
    uint64_t size = 0;
    if (!receive(writable_bytes_of(size), deadline) || size > most) return false;
    list.resize(size);
    return receive(std::as_writable_bytes(std::span(list)), deadline);
  }

  /// From now on a transfer that has to wait asks `should_abort` now and then, and fails if so.
  void abort_transfers_when(std::function<bool(const Socket&)> should_abort) {
    should_abort_ = std::move(should_abort);
  }

  /// Passes copies of `files`, of which any may be -1.
  bool send_files(std::span<const int> files, Deadline deadline = {}) const;
  /// Fills `files`, as many as were sent.
  bool receive_files(std::span<Descriptor> files, Deadline deadline = {}) const;

  /// Shows POLLRDHUP at the other end, which can still send.
  void shut_down() const;

  /// Leaves the connection open for the other processes that hold it.
  Descriptor release();

 private:
  void swap(Socket& other) noexcept;
  /// After a transfer that returned `result` and moved nothing: waits if another is worth trying.
  bool worth_retrying(ssize_t result, short event, Deadline deadline) const;
  bool send_batch(std::span<const int> files, Deadline deadline) const;
  bool receive_batch(std::span<Descriptor> files, Deadline deadline) const;

  template <class Open>
  static Socket track(Open open);

  int fd_ = -1;
  unsigned generation_ = 0;  ///< Forks between the first process and the owner.
  bool shared_ = false;
  std::function<bool(const Socket&)> should_abort_;
};

/// Raises the soft limit on open files, as far as allowed, if `count` more might not fit.
void make_room_for_files(size_t count);

}  // namespace oneside
