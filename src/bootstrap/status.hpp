#pragma once

#include <optional>

#include "bootstrap/socket.hpp"

// How a process passes on, while the PEs gather, that all is well or why it is not.

namespace oneside {

/// Time for a process that is there to answer, on a busy node.
inline constexpr Seconds kAnswer{3};

using BootstrapStatus = std::optional<Error>;

inline bool send_outcome(const Socket& socket, const BootstrapStatus& outcome) {
  const Deadline deadline = Deadline::after(kAnswer);
  const std::string_view text = outcome ? outcome->what() : "";
  return socket.send(bytes_of(outcome ? outcome->code() : Errc{}), deadline) &&
         socket.send_list(text, deadline);
}

inline bool receive_outcome(const Socket& socket, BootstrapStatus& outcome, Deadline deadline) {
  constexpr size_t longest_text = 64 * KiB;
  Errc code{};
  std::string text;
  if (!socket.receive(writable_bytes_of(code), deadline) ||
      !socket.receive_list(text, longest_text, deadline)) {
    return false;
  }
  outcome = text.empty() ? BootstrapStatus() : Error(code, text);
  return true;
}

// What can be wrong with a gathering, on one node or across several.

Error rank_taken(int pe);
Error counts_differ(int pe, int n_pes, int other_pe, int other_n_pes);
/// `pes` are ascending. `hint` says what else may have kept them.
Error not_come(std::span<const int> pes, int n_pes, Seconds timeout, std::string_view hint);
/// For a wait in another library, which cannot say who is missing.
Error some_not_come(int n_pes, Seconds timeout);

}  // namespace oneside
