#include "queries.hpp"

#include <net/if.h>
#include <rdma/mlx5_user_ioctl_cmds.h>

#include "queue_pair.hpp"

namespace soft_nic {
namespace {

ibv_gid_entry gid_entry(const Device& device, uint32_t index) {
  ibv_gid_entry entry{};
  std::memcpy(entry.gid.raw, device.gids[index].gid.data(), sizeof entry.gid);
  entry.gid_index = index;
  entry.port_num = 1;
  entry.gid_type = device.gids[index].type;
  entry.ndev_ifindex = device.roce ? ::if_nametoindex("lo") : 0;
  return entry;
}

}  // namespace

void query_device(const Device& device, const Command& command) {
  // libibverbs tries this, with no arguments, to learn whether ioctl can carry its commands.
  if (command.room(UVERBS_ATTR_CORE_OUT) == 0) throw Refusal{ENOSPC};
  ib_uverbs_ex_query_device_resp response{};
  response.response_length = std::min(sizeof response, command.room(UVERBS_ATTR_CORE_OUT));
  ib_uverbs_query_device_resp& base = response.base;
  base.fw_ver = uint64_t{28} << 32;
  base.node_guid = base.sys_image_guid = device.guid;
  base.max_mr_size = UINT64_MAX;
  base.page_size_cap = ~uint64_t{0xfff};
  base.vendor_id = 0x02c9;
  base.vendor_part_id = 4129;
  base.device_cap_flags = IBV_DEVICE_RC_RNR_NAK_GEN | IBV_DEVICE_SYS_IMAGE_GUID;
  response.device_cap_flags_ex = base.device_cap_flags;
  base.max_qp = 1U << kLocalQpBits;
  base.max_qp_wr = kMostRequests;
  base.max_srq_wr = kMostRequests - 1;
  base.max_sge = base.max_sge_rd = 30;
  base.max_srq_sge = 31;
  base.max_cqe = kMostCompletions;
  base.max_cq = base.max_mr = base.max_pd = base.max_ah = base.max_srq = 1U << 22;
  base.max_qp_rd_atom = base.max_qp_init_rd_atom = kMostReadsAndAtomics;
  base.max_res_rd_atom = base.max_qp * kMostReadsAndAtomics;
  base.atomic_cap = settings().atomics == Atomics::none   ? IBV_ATOMIC_NONE
                    : settings().atomics == Atomics::glob ? IBV_ATOMIC_GLOB
                                                          : IBV_ATOMIC_HCA;
  base.max_pkeys = base.phys_port_cnt = 1;
  base.local_ca_ack_delay = 16;
  command.out(response);
}

void query_port(const Device& device, const Command& command) {
  if (command.in<ib_uverbs_query_port>().port_num != 1) throw Refusal{EINVAL};
  ib_uverbs_query_port_resp response{};
  response.state = device.active ? IBV_PORT_ACTIVE : IBV_PORT_DOWN;
  response.phys_state = device.active ? 5 : 3;  // LinkUp, Disabled.
  response.link_layer = device.roce ? IBV_LINK_LAYER_ETHERNET : IBV_LINK_LAYER_INFINIBAND;
  response.flags = device.roce ? IBV_QPF_GRH_REQUIRED : 0;
  response.port_cap_flags = device.roce ? IBV_PORT_IP_BASED_GIDS : 0;
  response.lid = device.lid;
  response.max_mtu = IBV_MTU_4096;
  response.active_mtu = device.mtu();
  response.max_msg_sz = kLongestMessage;
  response.gid_tbl_len = device.gids.size();
  response.pkey_tbl_len = response.max_vl_num = 1;
  response.active_width = 2;    // Four lanes,
  response.active_speed = 128;  // of 100 Gb/s.
  command.out(response);
}

void query_gid_entry(const Device& device, const Command& command) {
  const auto index = command.in<uint32_t>(UVERBS_ATTR_QUERY_GID_ENTRY_GID_INDEX);
  if (command.in<uint32_t>(UVERBS_ATTR_QUERY_GID_ENTRY_PORT) != 1 || index >= device.gids.size()) {
    throw Refusal{EINVAL};
  }
  if (!device.has_gid(index)) throw Refusal{ENODATA};
  command.out(gid_entry(device, index), UVERBS_ATTR_QUERY_GID_ENTRY_RESP_ENTRY);
}

void query_gid_table(const Device& device, const Command& command) {
  std::vector<ibv_gid_entry> entries;
  for (uint32_t index = 0; index < device.gids.size(); ++index) {
    if (device.has_gid(index)) entries.push_back(gid_entry(device, index));
  }
  const size_t bytes = entries.size() * sizeof(ibv_gid_entry);
  if (bytes > command.room(UVERBS_ATTR_QUERY_GID_TABLE_RESP_ENTRIES)) throw Refusal{EINVAL};
  command.out_bytes(entries.data(), bytes, UVERBS_ATTR_QUERY_GID_TABLE_RESP_ENTRIES);
  command.out(uint64_t{entries.size()}, UVERBS_ATTR_QUERY_GID_TABLE_RESP_NUM_ENTRIES);
}

void query_firmware(const Command& command) {
  constexpr uint16_t kQueryCapabilities = 0x100;
  constexpr uint16_t kCurrentAtomics = 3 << 1 | 1;
  const auto request = command.in<std::array<uint16_t, 4>>(MLX5_IB_ATTR_DEVX_OTHER_CMD_IN);
  if (be16toh(request[0]) != kQueryCapabilities || be16toh(request[3]) != kCurrentAtomics) {
    throw Refusal{EOPNOTSUPP};
  }
  std::array<uint16_t, 64> response{};
  if (settings().atomics == Atomics::pci) {
    for (const size_t field : {48, 49, 50}) {  // Fetch-add, swap and compare-swap.
      response[field] = htobe16(IBV_PCI_ATOMIC_OPERATION_4_BYTE_SIZE_SUP |
                                IBV_PCI_ATOMIC_OPERATION_8_BYTE_SIZE_SUP);
    }
  }
  command.out(response, MLX5_IB_ATTR_DEVX_OTHER_CMD_OUT);
}

}  // namespace soft_nic
