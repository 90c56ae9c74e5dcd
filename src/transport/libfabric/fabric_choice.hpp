#pragma once

#include "transport/provider.hpp"

namespace oneside::network {

/// Which of libfabric's providers a PE opens, and on what.
struct FabricChoice {
  std::string provider;      ///< As "efa"; empty if there is none for this PE.
  bool by_variable = false;  ///< Whether FI_PROVIDER names it, which the library reads for itself.
  /// Whether it is made of sockets. The devices are then network interfaces.
  bool is_software = false;
  std::vector<std::string> devices = {};  ///< A rail each. If empty, the library chooses one.

  /// It reads NVSHMEM_LIBFABRIC_PROVIDER and FI_PROVIDER, and does not load the library.
  static FabricChoice of(const NicSelection& selection);
};

/// Whether a domain of libfabric's, such as "rdmap16s27-rdm", is on `device`.
bool is_domain_of(std::string_view domain, std::string_view device);

}  // namespace oneside::network
