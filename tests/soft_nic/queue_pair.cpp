#include "queue_pair.hpp"

#include <cstring>

namespace soft_nic {
namespace {

struct Masks {
  unsigned required, optional;
};

/// The attributes of a transition, as Linux has them; nothing if there is no such transition.
std::optional<Masks> transition_masks(bool datagram, int from, int to) {
  const unsigned guard = datagram ? IBV_QP_QKEY : IBV_QP_ACCESS_FLAGS;
  const unsigned port = IBV_QP_PKEY_INDEX | IBV_QP_PORT | guard;
  const unsigned path = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                        IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
  const unsigned retries =
      IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC;
  const unsigned running = IBV_QP_CUR_STATE | guard | (datagram ? 0 : IBV_QP_MIN_RNR_TIMER);
  if (to == IBV_QPS_RESET || (to == IBV_QPS_ERR && from != IBV_QPS_RESET)) return Masks{0, 0};
  if (from == IBV_QPS_RESET && to == IBV_QPS_INIT) return Masks{port, 0};
  if (from == IBV_QPS_INIT && to == IBV_QPS_INIT) return Masks{0, port};
  if (from == IBV_QPS_INIT && to == IBV_QPS_RTR) {
    return Masks{datagram ? 0 : path, IBV_QP_PKEY_INDEX | guard};
  }
  if (from == IBV_QPS_RTR && to == IBV_QPS_RTS) {
    return Masks{IBV_QP_SQ_PSN | (datagram ? 0 : retries), running};
  }
  if (from == IBV_QPS_RTS && to == IBV_QPS_RTS) return Masks{0, running};
  return std::nullopt;
}

Address address_of(const Device& device, const ib_uverbs_qp_dest& path) {
  if (path.port_num != 1) refuse(EINVAL, text("a path cannot use port ", +path.port_num));
  if (device.roce && path.is_global == 0) refuse(EINVAL, "a path on RoCE needs a GID");
  if (path.is_global != 0 && !device.has_gid(path.sgid_index)) {
    refuse(EINVAL, text(device.name, " has no GID ", +path.sgid_index));
  }
  Address address{path.dlid, path.is_global != 0, path.sgid_index};
  std::memcpy(address.gid.data(), path.dgid, sizeof path.dgid);
  return address;
}

ib_uverbs_modify_qp merged(ib_uverbs_modify_qp kept, const ib_uverbs_modify_qp& request) {
  const auto take = [&](unsigned bit, auto field, const char* name, uint32_t least, uint32_t most) {
    if ((request.attr_mask & bit) == 0) return;
    const uint32_t value = kept.*field = request.*field;
    if (value < least || value > most) refuse(EINVAL, text(name, " cannot be ", value));
  };
  using A = ib_uverbs_modify_qp;
  take(IBV_QP_PORT, &A::port_num, "port_num", 1, 1);
  take(IBV_QP_PKEY_INDEX, &A::pkey_index, "pkey_index", 0, 0);
  take(IBV_QP_QKEY, &A::qkey, "qkey", 0, INT32_MAX);  // The others are for root.
  take(IBV_QP_ACCESS_FLAGS, &A::qp_access_flags, "qp_access_flags", 0, UINT32_MAX);
  take(IBV_QP_PATH_MTU, &A::path_mtu, "path_mtu", IBV_MTU_256, IBV_MTU_4096);
  take(IBV_QP_DEST_QPN, &A::dest_qp_num, "dest_qp_num", 0, 0xffffff);
  take(IBV_QP_RQ_PSN, &A::rq_psn, "rq_psn", 0, UINT32_MAX);
  take(IBV_QP_SQ_PSN, &A::sq_psn, "sq_psn", 0, UINT32_MAX);
  take(IBV_QP_MAX_DEST_RD_ATOMIC, &A::max_dest_rd_atomic, "max_dest_rd_atomic", 0,
       kMostReadsAndAtomics);
  take(IBV_QP_MAX_QP_RD_ATOMIC, &A::max_rd_atomic, "max_rd_atomic", 0, kMostReadsAndAtomics);
  take(IBV_QP_MIN_RNR_TIMER, &A::min_rnr_timer, "min_rnr_timer", 0, 31);
  take(IBV_QP_TIMEOUT, &A::timeout, "timeout", 0, 31);
  take(IBV_QP_RETRY_CNT, &A::retry_cnt, "retry_cnt", 0, 7);
  take(IBV_QP_RNR_RETRY, &A::rnr_retry, "rnr_retry", 0, 7);
  if ((request.attr_mask & IBV_QP_AV) != 0) kept.dest = request.dest;
  kept.rq_psn &= 0xffffff;
  kept.sq_psn &= 0xffffff;
  return kept;
}

uint32_t free_qp_number(Adapter& adapter) {
  if (adapter.queue_pairs.size() == 1U << kLocalQpBits) throw Refusal{ENOMEM};
  for (;;) {
    const uint32_t local = ++adapter.last_qp % (1U << kLocalQpBits);
    const uint32_t number = adapter.fabric.process() << kLocalQpBits | local;
    if (!adapter.queue_pairs.contains(number)) return number;
  }
}

}  // namespace

QueuePair::QueuePair(QueuePairParts parts, const SendQueue::Layout& layout)
    : QueuePairParts(std::move(parts)), number(free_qp_number(adapter)), sends(layout, number) {
  adapter.queue_pairs[number] = this;
  // The register may hold the last doorbell of a queue that has gone.
  if (doorbell.queues.empty()) doorbell.poll(adapter.chaos);
  doorbell.queues.push_back(&sends);
}

QueuePair::~QueuePair() {
  responder.reset();
  doorbell.poll(adapter.chaos);
  std::erase(doorbell.queues, &sends);
  adapter.queue_pairs.erase(number);
}

void QueuePair::modify(const ib_uverbs_modify_qp& request) {
  const unsigned given = request.attr_mask & ~IBV_QP_STATE;
  const int next = given == request.attr_mask ? static_cast<int>(state) : request.qp_state;
  const auto masks = transition_masks(datagram, state, next);
  const auto refuse_change = [&](const std::string& reason) {
    refuse(EINVAL, text(name(), " cannot go from state ", state, " to ", next, reason));
  };
  if (!masks) refuse_change("");
  if (const unsigned lacking = masks->required & ~given) {
    refuse_change(" without the attributes " + hex(lacking));
  }
  if (const unsigned extra = given & ~(masks->required | masks->optional)) {
    refuse_change(" with the attributes " + hex(extra));
  }
  const ib_uverbs_modify_qp changed = merged(attributes, request);
  if ((given & IBV_QP_AV) != 0) {
    route = find_route(device, address_of(device, changed.dest));
    if (changed.path_mtu > device.mtu()) route = {nullptr, "path_mtu is more than the port's MTU"};
  }
  // Doorbells that were rung before this call belong to the old state.
  doorbell.poll(adapter.chaos);
  if (state < IBV_QPS_RTS && next == IBV_QPS_RTS) requester.advance();
  attributes = changed;
  if (next == IBV_QPS_RESET) {
    attributes = {};
    sends.reset();
    requester.reset();
    responder.reset();
    if (!receives->shared()) receives->reset();
    state = IBV_QPS_RESET;
  } else if (next == IBV_QPS_ERR) {
    fail();
  } else if (state != IBV_QPS_ERR) {
    state = static_cast<ibv_qp_state>(next);
  }
}

bool QueuePair::advance() {
  if (state != IBV_QPS_ERR && state != IBV_QPS_RESET &&
      (send_cq->overrun() || receive_cq->overrun())) {
    raise(IBV_EVENT_QP_FATAL);
    fail();
  }
  const bool responded = responder.advance();
  return requester.advance() || responded;
}

void QueuePair::fail() {
  if (std::exchange(state, IBV_QPS_ERR) == IBV_QPS_ERR) return;
  if (receives->shared()) raise(IBV_EVENT_QP_LAST_WQE_REACHED);
}

Clock::duration retry_time(uint8_t timeout, uint8_t retry_count) {
  if (timeout == 0) return std::chrono::years(1);
  return std::chrono::nanoseconds(int64_t{4096} << timeout) * (retry_count + 1);
}

}  // namespace soft_nic
