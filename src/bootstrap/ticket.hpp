#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "platform/settings.hpp"

// Every way of starting a job ends in a Ticket, and Meeting takes it from there.

namespace oneside {

/// Names one meeting and admits to it. Anyone on the machine can see the name, never the key.
struct Token {
  std::array<uint8_t, 16> name{};
  std::array<uint8_t, 16> key{};

  static Token random();
  /// The same token in every process that knows `facts`, which are all that keeps it secret.
  static Token derived_from(std::string_view facts);

  /// Name and key as one word, for the environment or a launcher's store.
  std::string spelling() const;
  /// Nothing if `text` is no spelling of a token.
  static std::optional<Token> parse(std::string_view text);
};

struct Ticket {
  int pe = 0;
  int n_pes = 1;
  Token token;
  int node_size = 0;                ///< PEs in a virtual node, or 0 for the whole machine.
  std::string origin;               ///< For people: "oneside run", "PMIx", "an MPI communicator".
  std::optional<Token> launcher{};  ///< Of the `oneside run` that knows which of these PEs live.
};

// Each of these is collective over the job and may be called any number of times in a process. A
// token serves one meeting after another. A job that spans machines is Errc::unsupported.

/// From whatever started this process; with nothing, a job of one PE.
Ticket ticket_from_environment(const Settings& settings);

/// From the launcher alone, whichever way the settings choose; nothing if there is none.
std::optional<Ticket> ticket_from_launcher(const Settings& settings);

bool program_has_mpi();

/// `communicator` points to an MPI_Comm of the MPI that the program uses; null is MPI_COMM_WORLD.
Ticket ticket_from_mpi(const void* communicator, const Settings& settings);

/// From the running OpenSHMEM job of whichever library the program calls.
Ticket ticket_from_openshmem(const Settings& settings);

inline constexpr size_t kUniqueIdBytes = 124;

/// Not collective, and holds no resource: most ids are thrown away.
void make_unique_id(std::span<std::byte, kUniqueIdBytes> id);

Ticket ticket_from_unique_id(std::span<const std::byte, kUniqueIdBytes> id, int pe, int n_pes,
                             const Settings& settings);

}  // namespace oneside
