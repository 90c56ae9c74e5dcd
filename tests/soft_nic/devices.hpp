#pragma once

#include <infiniband/verbs.h>

#include <array>
#include <string>
#include <vector>

namespace soft_nic {

using Gid = std::array<uint8_t, 16>;
using RouteHeader = std::array<char, 40>;  ///< The GRH, at the start of each UD receive buffer.

struct GidEntry {
  Gid gid{};  ///< Zero in an empty entry.
  ibv_gid_type type = IBV_GID_TYPE_IB;
};

/// A device and its one port.
struct Device {
  int index = 0;
  std::string name;
  uint64_t guid = 0;
  bool roce = false;
  bool active = false;
  uint16_t lid = 0;
  std::vector<GidEntry> gids;

  ibv_mtu mtu() const { return roce ? IBV_MTU_1024 : IBV_MTU_4096; }
  bool has_gid(size_t gid_index) const {
    return gid_index < gids.size() && gids[gid_index].gid != Gid{};
  }
};

inline uint32_t mtu_bytes(int mtu) { return 128U << mtu; }

/// As the job's sysfs tree gives them, in the order of their device files.
const std::vector<Device>& devices();

struct Address {
  uint16_t lid = 0;
  bool global = false;
  uint8_t source_gid_index = 0;
  Gid gid{};
};

/// Where packets to an address arrive.
struct Route {
  const Device* device = nullptr;
  std::string obstacle;  ///< Why nowhere.
};

Route find_route(const Device& from, const Address& to);

/// What a receiver finds before a datagram of `bytes` that was sent to a global address.
RouteHeader route_header(const Device& from, const Address& to, size_t bytes);

}  // namespace soft_nic
