#include "responder.hpp"

#include "queue_pair.hpp"

namespace soft_nic {
namespace {

constexpr uint8_t kEndlessRnrRetries = 7;

Header response_to(Header request, uint8_t syndrome) {
  request.kind = PacketKind::response;
  request.syndrome = syndrome;
  std::swap(request.source_qp, request.target_qp);
  return request;
}

/// What a value of min_rnr_timer stands for: from 10 µs at 1 to 655 ms at 0, which counts as 32.
Microseconds rnr_delay(unsigned code) {
  if (code == 0) code = 32;
  return Microseconds((code % 2 == 0 || code == 1 ? 10 : 15) << code / 2);
}

Fault invalid_request(const std::string& reason) {
  return {MLX5_CQE_SYNDROME_REMOTE_INVAL_REQ_ERR, reason};
}

}  // namespace

void ignore(const Packet& request, const std::string& reason) {
  request.link->send(response_to(request, MLX5_CQE_SYNDROME_TRANSPORT_RETRY_EXC_ERR), reason);
}

void Responder::accept_datagram(Packet datagram) {
  if (qp_->state != IBV_QPS_RTR && qp_->state != IBV_QPS_RTS) return;
  datagrams_.emplace(qp_->adapter.chaos.soon(), std::move(datagram));
}

bool Responder::advance() {
  bool moved = !datagrams_.empty() && serve_datagrams();
  moved |= !requests_.empty() && serve_requests();
  moved |= !replies_.empty() && send_replies();
  moved |= qp_->state == IBV_QPS_ERR && flush_receives();
  return moved;
}

void Responder::reset() {
  const std::string reason = "the peer's queue pair was reset or destroyed";
  for (const Reply& reply : replies_) {
    if (reply.reads()) {
      ignore(reply, reason);
    } else {
      reply.link->send(response_to(reply, reply.syndrome), reply.payload);
    }
  }
  for (const Request& request : requests_) ignore(request, reason);
  *this = Responder(*qp_);
}

bool Responder::serve_requests() {
  bool moved = false;
  while (!requests_.empty()) {
    // Only with a seed does a request pass a read.
    if (!settings().seed) moved |= send_replies();
    if (!settings().seed && !replies_.empty()) return moved;
    if (qp_->adapter.chaos.holds(serving_)) return moved;
    try {
      if (!serve(requests_.front())) return moved;
    } catch (const Fault& fault) {
      reply(requests_.front(), fail_with(fault), fault.reason);
    }
    requests_.pop_front();
    moved = true;
  }
  serving_.rest();
  return moved;
}

bool Responder::serve(Request& request) {
  if (qp_->state < IBV_QPS_RTR && !stalled_) {
    if (!has_waited(request, retry_time(request.timeout, request.retry_count))) return false;
    stalled_ = true;
  }
  if (std::string reason = mismatch(request); !reason.empty()) {
    reply(request, MLX5_CQE_SYNDROME_TRANSPORT_RETRY_EXC_ERR, std::move(reason));
    return true;
  }
  if (!std::exchange(established_, true)) {
    request.waiting_since.reset();
    if (qp_->state == IBV_QPS_RTR) qp_->raise(IBV_EVENT_COMM_EST);
  }
  check_operation(request);

  const uint8_t opcode = request.opcode;
  const bool receives =
      is_send(opcode) || (opcode == MLX5_OPCODE_RDMA_WRITE_IMM && request.is_last());
  if (receives && !receive_) receive_ = qp_->receives->take();
  if (receives && !receive_) {
    if (request.rnr_retry == kEndlessRnrRetries ||
        !has_waited(request, rnr_delay(qp_->attributes.min_rnr_timer) * request.rnr_retry)) {
      return false;
    }
    reply(request, MLX5_CQE_SYNDROME_RNR_RETRY_EXC_ERR, "the peer has posted no receive");
    stalled_ = true;
    return true;
  }

  if (is_write(opcode) && !place_write(request)) return false;
  if (is_send(opcode)) place_send(request);
  if (opcode == MLX5_OPCODE_RDMA_READ) target(request);
  if (receives && request.is_last()) complete_receive(request);
  reply(request, 0, is_atomic(opcode) ? apply_atomic(request) : "");
  return true;
}

bool Responder::has_waited(Request& request, Clock::duration limit) const {
  const Clock::time_point now = qp_->adapter.chaos.now();
  if (!request.waiting_since) request.waiting_since = now;
  return now - *request.waiting_since >= limit;
}

std::string Responder::mismatch(const Request& request) const {
  const ib_uverbs_modify_qp& attributes = qp_->attributes;
  if (qp_->state < IBV_QPS_RTR) return "the peer's queue pair is not ready to receive";
  if (qp_->state == IBV_QPS_ERR) return "the peer's queue pair is in the error state";
  if (qp_->route.device == nullptr) return "the peer cannot answer: " + qp_->route.obstacle;
  if (attributes.dest_qp_num != request.source_qp ||
      qp_->route.device->index != request.source_device) {
    return "the peer's queue pair is connected to another";
  }
  if (stalled_ || attributes.rq_psn != request.first_psn) return "the peer expects another PSN";
  return "";
}

void Responder::check_operation(const Request& request) const {
  const ib_uverbs_modify_qp& attributes = qp_->attributes;
  const unsigned access = access_for(request.opcode);
  if ((attributes.qp_access_flags & access) != access) {
    throw invalid_request("the peer's queue pair lacks the access flag " + hex(access));
  }
  if (fetches(request.opcode) && unanswered_fetches_ >= attributes.max_dest_rd_atomic) {
    throw invalid_request(
        "more reads and atomics are under way than the peer's max_dest_rd_atomic");
  }
  if (request.mtu != attributes.path_mtu &&
      request.length > mtu_bytes(std::min(request.mtu, attributes.path_mtu))) {
    throw invalid_request("the two queue pairs differ in path_mtu");
  }
  if (is_atomic(request.opcode) && request.address % request.length != 0) {
    throw invalid_request("an atomic's address is not aligned: " + hex(request.address));
  }
}

uint8_t Responder::fail_with(const Fault& fault) {
  if (fault.syndrome == MLX5_CQE_SYNDROME_REMOTE_ACCESS_ERR) qp_->raise(IBV_EVENT_QP_ACCESS_ERR);
  if (fault.syndrome == MLX5_CQE_SYNDROME_REMOTE_INVAL_REQ_ERR) qp_->raise(IBV_EVENT_QP_REQ_ERR);
  qp_->fail();
  const bool local = fault.syndrome == MLX5_CQE_SYNDROME_LOCAL_PROT_ERR;
  return local ? uint8_t{MLX5_CQE_SYNDROME_REMOTE_OP_ERR} : fault.syndrome;
}

void Responder::reply(const Request& request, uint8_t syndrome, std::string payload) {
  Reply& reply = replies_.emplace_back(Reply{{request, std::move(payload), request.link}});
  reply.syndrome = syndrome;
  if (fetches(reply.opcode)) ++unanswered_fetches_;
}

bool Responder::send_replies() {
  bool moved = false;
  for (; !replies_.empty(); moved = true) {
    Reply& reply = replies_.front();
    if (reply.reads()) {
      if (!reply.link->closed() && reply.link->congested()) return moved;
      if (qp_->adapter.chaos.holds(reading_)) return moved;
      try {
        const Span span = target(reply);
        reply.part = std::min(kPacketBytes, reply.length - reply.offset);
        if (!reply.is_last()) reply.part -= (reply.address + reply.offset) % sizeof(uint64_t);
        reply.payload.resize(reply.part);
        span.read(reply.offset, reply.payload.data(), reply.part);
      } catch (const Fault& fault) {
        reply.syndrome = fail_with(fault);
        reply.payload = fault.reason;
      }
    }
    reply.link->send(response_to(reply, reply.syndrome), reply.payload);
    if (reply.reads() && !reply.is_last()) {
      reply.offset += reply.part;
      continue;
    }
    if (fetches(reply.opcode)) --unanswered_fetches_;
    replies_.pop_front();
  }
  reading_.rest();
  return moved;
}

bool Responder::serve_datagrams() {
  bool moved = false;
  for (; !datagrams_.empty() && !qp_->adapter.chaos.is_ahead(datagrams_.begin()->first);
       moved = true) {
    const Packet datagram = std::move(datagrams_.extract(datagrams_.begin()).mapped());
    if (qp_->state == IBV_QPS_ERR || datagram.key != qp_->attributes.qkey) continue;
    receive_ = qp_->receives->take();
    if (!receive_) continue;
    try {
      place_send(datagram);
      complete_receive(datagram);
    } catch (const Fault& fault) {
      explain(qp_->name() + " failed: " + fault.reason);
      qp_->fail();
    }
  }
  return moved;
}

bool Responder::flush_receives() {
  for (bool moved = false;; moved = true) {
    if (!receive_ && !qp_->receives->shared()) receive_ = qp_->receives->take();
    if (!receive_) return moved;
    fail_receive(MLX5_CQE_SYNDROME_WR_FLUSH_ERR);
  }
}

}  // namespace soft_nic
