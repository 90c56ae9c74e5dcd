#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>

#include "bootstrap/credentials.hpp"
#include "bootstrap/rendezvous_config.hpp"
#include "platform/settings.hpp"

// Every way of starting a job ends in a BootstrapInfo, and Bootstrap takes it from there.

namespace oneside {

struct BootstrapInfo {
  int pe = 0;
  int n_pes = 1;
  JobCredentials credentials;
  int node_size = 0;   ///< PEs in a virtual node, or 0 for the whole node.
  std::string origin;  ///< For people: "oneside run", "PMIx", "an MPI communicator".
  std::optional<JobCredentials>
      launcher{};  ///< Of the `oneside run` that knows which of these PEs live.
  std::optional<RendezvousConfig> rendezvous{};  ///< Unless every PE is known to be on this node.
};

// Each of these is collective over the job and may be called any number of times in a process. The
// same credentials serve one bootstrap after another.

/// From whatever started this process; with nothing, a job of one PE.
BootstrapInfo bootstrap_info_from_environment(const Settings& settings);

/// What the launcher alone tells, whichever way the settings choose. Not collective.
struct LaunchedJob {
  int pe;
  int n_pes;
  std::optional<BootstrapInfo> info;  ///< Only if every PE is known to be on this node.
  bool spans_nodes;                   ///< Is known to.
};
/// Nothing if there is no launcher, or what it tells is of no use.
std::optional<LaunchedJob> launched_job(const Settings& settings);

bool program_has_mpi();

/// `communicator` points to an MPI_Comm of the MPI that the program uses; null is MPI_COMM_WORLD.
BootstrapInfo bootstrap_info_from_mpi(const void* communicator, const Settings& settings);

/// From the running OpenSHMEM job of whichever library the program calls.
BootstrapInfo bootstrap_info_from_openshmem(const Settings& settings);

inline constexpr size_t kUniqueIdBytes = 124;

/// Not collective, and holds no resource: most ids are thrown away.
void make_unique_id(std::span<std::byte, kUniqueIdBytes> id);

BootstrapInfo bootstrap_info_from_unique_id(std::span<const std::byte, kUniqueIdBytes> id, int pe,
                                            int n_pes, const Settings& settings);

}  // namespace oneside
