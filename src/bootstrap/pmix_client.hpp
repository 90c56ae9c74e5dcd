#pragma once

#include "bootstrap/launcher_env.hpp"
#include "bootstrap/root_address.hpp"

namespace oneside {

/// This process's numbers according to its PMIx server, through `library` or else the system's.
/// It stays a client until it exits, because MPI may share the library and cannot restart it.
LauncherEnv ask_pmix_server(const std::string& library);

/// PE 0's RootAddress, through the server's key-value store. Collective over the launcher's job the
/// first time.
RootAddress root_address_from_pmix(const Settings& settings);

/// For a process that is about to end without running its exit handlers.
void leave_pmix_server();

/// For before a job's last barrier. A server takes a client that leaves for one that has come to
/// the fence in progress, and by the exit a quicker PE may be in the fence of its next program.
void leave_pmix_server_early();

}  // namespace oneside
