#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "topology/topology.hpp"

namespace oneside {

/// One entry of a list of NICs: "^mlx5_0", "mlx5_0:1" or "mlx5_0:1:2".
struct NicEntry {
  std::string device;
  int port = -1;  ///< -1 for any.
  int count = 1;
  bool excluded = false;

  bool matches(const Nic& nic) const {
    return nic.device == device && (port < 0 || port == nic.port);
  }
  std::string name() const { return port < 0 ? device : device + ':' + std::to_string(port); }
};

/// Reads NAME[:PORT[:COUNT]],... A ^ at the very start excludes every entry, and elsewhere just its
/// own. Throws Errc::invalid_argument, naming `variable`.
std::vector<NicEntry> parse_nic_list(std::string_view variable, std::string_view text);

/// Which NICs the user allows. The empty choice allows all.
struct NicChoice {
  std::vector<NicEntry> list;
  std::vector<NicEntry> pe_mapping;
  std::string prefix;  ///< Part of the devices' names; after a ^, of those to leave out.

  /// From the values of NVSHMEM_HCA_LIST, NVSHMEM_HCA_PE_MAPPING and NVSHMEM_HCA_PREFIX.
  static NicChoice parse(std::string_view list, std::string_view pe_mapping,
                         std::string_view prefix);

  bool allows(const Nic& nic) const;
};

}  // namespace oneside
