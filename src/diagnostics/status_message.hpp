#pragma once

#include <span>
#include <vector>

#include "bootstrap/socket.hpp"

// The messages that the watchdogs of neighbouring nodes exchange. Each is sent whole and taken
// whole, so that any process which holds the connection can carry on from any other.

namespace oneside {

struct StatusMessage {
  enum class Kind : uint16_t {
    periodic,  ///< A StatusUpdate that the next will replace, so it may be dropped.
    change,    ///< A StatusUpdate of a PE that has come or gone.
    claim,     ///< An AbortReason on its way to the root, which accepts the first.
    abort,     ///< The AbortReason that stands.
    reported,  ///< A hang report has been printed.
  };

  template <class T>
  static StatusMessage of(Kind kind, const T& contents) {
    return {kind, squeeze(bytes_of(contents))};
  }
  /// False if it holds no T.
  template <class T>
  bool read(T& contents) const {
    return expand(body, writable_bytes_of(contents));
  }

  /// Appends it as it is sent.
  void append_to(std::vector<std::byte>& stream) const;
  /// Takes those that have arrived whole. Sets `closed` once no more can come.
  static std::vector<StatusMessage> take_from(const Socket& socket, bool& closed);

  Kind kind;
  std::vector<std::byte> body;

 private:
  /// Most of what is sent is zeros, so runs of them are only counted.
  static std::vector<std::byte> squeeze(std::span<const std::byte> plain);
  static bool expand(std::span<const std::byte> squeezed, std::span<std::byte> plain);
};

}  // namespace oneside
