// Opening a port, and the parameters of its paths.

#include "transport/verbs/port.hpp"

#include <fcntl.h>

#include <algorithm>
#include <bit>
#include <cstring>

#include "topology/text.hpp"

namespace oneside::network {
namespace {

constexpr std::string_view kOpening = "use verbs";
constexpr int kMostReadsAtOnce = 16;
constexpr size_t kSubnetPrefixBytes = 8;
constexpr uint8_t kHopLimit = 255;
/// 4.096 µs × 2^20, or 4.3 s: congestion in a large fabric must not pass for a dead peer.
constexpr uint8_t kAcknowledgeTimeout = 20;
constexpr uint8_t kRetries = 7;
/// A peer that is short of receive buffers, or stopped, makes its senders wait.
constexpr uint8_t kRetryForEver = 7;
constexpr uint8_t kNotReadyPause = 8;  ///< 0.16 ms.

}  // namespace

Port::Port(std::string name, int my_pe, const Settings& settings)
    : name_(std::move(name)),
      my_pe_(my_pe),
      service_level_(settings.ib_service_level),
      traffic_class_(settings.ib_traffic_class) {
  const size_t colon = name_.rfind(':');
  if (colon != std::string::npos) number_ = to_integer(name_.substr(colon + 1)).value_or(1);
  open_device(name_.substr(0, colon));
  check(verbs().query_device(context(), &device_), kOpening);
  read_address(settings);
  domain_ = own(verbs().alloc_pd(context()), verbs().dealloc_pd, kOpening);
}

void Port::open_device(const std::string& device) {
  const std::shared_ptr<ibv_device*> list(verbs().get_device_list(nullptr), [](ibv_device** all) {
    if (all != nullptr) verbs().free_device_list(all);
  });
  ibv_device** found = list.get();
  while (found != nullptr && *found != nullptr && device != verbs().get_device_name(*found))
    ++found;
  if (found == nullptr || *found == nullptr)
    fail_to(kOpening,
            "libibverbs does not offer it; install ibverbs-providers, and see `ibv_devices`");
  if ((*found)->transport_type != IBV_TRANSPORT_IB)
    fail_to(kOpening,
            "it is neither InfiniBand nor RoCE; set ONESIDE_TRANSPORT to libfabric or ucx");
  context_ = own(verbs().open_device(*found), verbs().close_device, kOpening);
  ::fcntl(context_->async_fd, F_SETFL, O_NONBLOCK);
}

void Port::read_address(const Settings& settings) {
  // The exported function fills in the older fields alone, and no other is needed.
  ibv_port_attr port{};
  check(verbs().query_port(context(), number_, reinterpret_cast<_compat_ibv_port_attr*>(&port)),
        kOpening);
  if (port.state != IBV_PORT_ACTIVE)
    fail_to(kOpening, "the port is not active; `oneside doctor` says why");
  most_transfer_bytes_ = std::min<size_t>(port.max_msg_sz, GiB);
  address_.lid = port.lid;
  address_.mtu = port.active_mtu;
  address_.most_reads = std::min(device_.max_qp_rd_atom, kMostReadsAtOnce);
  address_.is_roce = port.link_layer == IBV_LINK_LAYER_ETHERNET;
  address_.needs_grh = address_.is_roce || (port.flags & IBV_QPF_GRH_REQUIRED) != 0;
  choose_gid(port.gid_tbl_len, settings);
}

void Port::choose_gid(int table_size, const Settings& settings) {
  const int asked = settings.ib_gid_index;
  // An InfiniBand port's own GID is its first. A path has 8 bits for the index.
  const int end = asked >= 0 ? asked + 1 : address_.is_roce ? UINT8_MAX + 1 : 1;
  std::vector<GidEntry> table;
  for (int index = std::max(asked, 0); index < std::min(end, table_size); ++index) {
    ibv_gid_entry entry{};
    if (verbs().query_gid_ex(context(), number_, index, &entry, 0, sizeof entry) != 0) continue;
    table.push_back(
        {index, std::bit_cast<Gid>(entry.gid.raw), entry.gid_type == IBV_GID_TYPE_ROCE_V2});
  }
  if (table.empty()) {
    fail_to(kOpening, asked >= 0
                          ? fmt::format("it has no GID {}; unset the variable *_IB_GID_INDEX "
                                        "to have one chosen",
                                        asked)
                          : "it has no GID; give its network interface an IP address");
  }
  const GidEntry best = best_gid(table, own_ip_addresses(), settings.ib_ipv6);
  gid_index_ = best.index;
  address_.gid = best.gid;
  fabric_ = !address_.is_roce ? "InfiniBand"
                              : fmt::format("RoCE v{} from {}, GID {}", best.is_v2 ? 2 : 1,
                                            as_ip_address(best.gid), best.index);
}

ibv_ah_attr Port::path_to(const PortAddress& peer) const {
  if (peer.is_roce != address_.is_roce)
    fail_to("reach it", "InfiniBand and RoCE do not mix; choose ports in NVSHMEM_HCA_LIST");
  if (peer.is_roce && is_ipv4(peer.gid) != is_ipv4(address_.gid)) {
    fail_to(fmt::format("reach {} from {}", as_ip_address(peer.gid), as_ip_address(address_.gid)),
            "one is IPv4 and one IPv6; give all ports addresses of one family");
  }
  ibv_ah_attr path{};
  path.dlid = peer.lid;
  path.sl = service_level_;
  path.port_num = number_;
  if (address_.needs_grh || peer.needs_grh ||
      std::memcmp(peer.gid.data(), address_.gid.data(), kSubnetPrefixBytes) != 0) {
    path.is_global = 1;
    std::ranges::copy(peer.gid, path.grh.dgid.raw);
    path.grh.sgid_index = gid_index_;
    path.grh.hop_limit = kHopLimit;
    path.grh.traffic_class = traffic_class_;
  }
  return path;
}

void Port::connect(ibv_qp* queue_pair, uint32_t first_packet, const PortAddress& peer,
                   QueuePairAddress other_end) const {
  ibv_qp_attr to{};
  to.port_num = number_;
  to.qp_access_flags = IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE;
  if (device_.atomic_cap != IBV_ATOMIC_NONE) to.qp_access_flags |= IBV_ACCESS_REMOTE_ATOMIC;
  to.ah_attr = path_to(peer);
  to.path_mtu = static_cast<ibv_mtu>(std::min(address_.mtu, peer.mtu));
  to.dest_qp_num = other_end.number;
  to.rq_psn = other_end.first_packet;
  to.max_dest_rd_atomic = address_.most_reads;
  to.min_rnr_timer = kNotReadyPause;
  to.sq_psn = first_packet;
  to.max_rd_atomic = std::min<int>(device_.max_qp_init_rd_atom, peer.most_reads);
  to.timeout = kAcknowledgeTimeout;
  to.retry_cnt = kRetries;
  to.rnr_retry = kRetryForEver;
  const auto go = [&](ibv_qp_state state, int fields) {
    to.qp_state = state;
    check(verbs().modify_qp(queue_pair, &to, IBV_QP_STATE | fields), "connect a queue pair");
  };
  go(IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS);
  go(IBV_QPS_RTR, IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                      IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER);
  go(IBV_QPS_RTS, IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT |
                      IBV_QP_RNR_RETRY);
}

}  // namespace oneside::network
