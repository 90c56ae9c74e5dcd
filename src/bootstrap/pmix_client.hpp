#pragma once

#include "bootstrap/placement.hpp"

namespace oneside {

/// This process's numbers according to its PMIx server, through `library` or else the system's.
/// It stays a client until it exits, because MPI may share the library and cannot restart it.
Placement ask_pmix_server(const std::string& library);

}  // namespace oneside
