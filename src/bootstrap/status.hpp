#pragma once

#include <optional>

#include "bootstrap/socket.hpp"

// The success or failure that processes send each other during a rendezvous.

namespace oneside {

/// Time for a process that is there to answer, on a busy node.
inline constexpr Seconds kReplyTimeout{3};

using BootstrapStatus = std::optional<Error>;

inline bool send_status(const Socket& socket, const BootstrapStatus& status) {
  const Deadline deadline = Deadline::after(kReplyTimeout);
  const std::string_view text = status ? status->what() : "";
  return socket.send(bytes_of(status ? status->code() : Errc{}), deadline) &&
         socket.send_list(text, deadline);
}

inline bool receive_status(const Socket& socket, BootstrapStatus& status, Deadline deadline) {
  constexpr size_t longest_text = 64 * KiB;
  Errc code{};
  std::string text;
  if (!socket.receive(writable_bytes_of(code), deadline) ||
      !socket.receive_list(text, longest_text, deadline)) {
    return false;
  }
  status = text.empty() ? BootstrapStatus() : Error(code, text);
  return true;
}

// What can go wrong in a rendezvous, on one node or across several.

Error rank_taken(int pe);
Error counts_differ(int pe, int n_pes, int other_pe, int other_n_pes);
/// `pes` are ascending. `hint` says what else may have kept them.
Error missing_pes(std::span<const int> pes, int n_pes, Seconds timeout, std::string_view hint);
/// For a wait in another library, which cannot say who is missing.
Error missing_ranks(int n_pes, Seconds timeout);

}  // namespace oneside
