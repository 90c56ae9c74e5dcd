#pragma once

#include <optional>
#include <span>
#include <vector>

#include "bootstrap/socket.hpp"
#include "diagnostics/status_table.hpp"

// The messages that the watchdogs of neighbouring nodes exchange. Each is sent whole and taken
// whole, so that any process which holds the connection can carry on from any other.

namespace oneside {

struct StatusMessage {
  enum class Kind : uint16_t {
    update,    ///< A StatusUpdate.
    claim,     ///< An AbortReason on its way to the root, which accepts the first.
    abort,     ///< The AbortReason that stands.
    reported,  ///< A hang report has been printed.
  };

  /// Only what is in use is sent: most of an update is room for waits, texts and teams.
  static StatusMessage of(const StatusUpdate& update);
  static StatusMessage of(Kind kind, AbortReason reason);
  // Each gives nothing if the body is not a valid one.
  std::optional<StatusUpdate> update() const;
  std::optional<AbortReason> abort_reason() const;

  /// Appends it as it is sent.
  void append_to(std::vector<std::byte>& stream) const;
  /// Takes those that have arrived whole. Sets `closed` once no more can come.
  static std::vector<StatusMessage> take_from(const Socket& socket, bool& closed);

  Kind kind;
  std::vector<std::byte> body;
};

}  // namespace oneside
