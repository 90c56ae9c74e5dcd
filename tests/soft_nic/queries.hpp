#pragma once

#include "command.hpp"
#include "devices.hpp"

namespace soft_nic {

// A ConnectX-7's limits.
constexpr uint32_t kMostRequests = 32768;
constexpr uint32_t kMostCompletions = (1U << 22) - 1;
constexpr uint32_t kLongestRequestBytes = 512;

// The commands that only describe a device.
void query_device(const Device& device, const Command& command);
void query_port(const Device& device, const Command& command);
void query_gid_entry(const Device& device, const Command& command);
void query_gid_table(const Device& device, const Command& command);
/// Of the firmware's commands, only that by which libmlx5 asks about PCIe atomics.
void query_firmware(const Command& command);

}  // namespace soft_nic
