#include "responder.hpp"

#include <cstring>
#include <thread>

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

unsigned access_for(uint8_t opcode) {
  if (is_send(opcode)) return 0;
  if (is_write(opcode)) return IBV_ACCESS_REMOTE_WRITE;
  return is_atomic(opcode) ? IBV_ACCESS_REMOTE_ATOMIC : IBV_ACCESS_REMOTE_READ;
}

Fault invalid_request(const std::string& reason) {
  return {MLX5_CQE_SYNDROME_REMOTE_INVAL_REQ_ERR, reason};
}

template <class Word>
uint64_t apply_coherently(const Atomic& atomic, uint64_t address) {
  auto* const word = reinterpret_cast<Word*>(address);
  Word old = __atomic_load_n(word, __ATOMIC_RELAXED);
  while (!__atomic_compare_exchange_n(word, &old, static_cast<Word>(atomic.apply(old)), true,
                                      __ATOMIC_SEQ_CST, __ATOMIC_RELAXED)) {
  }
  return old;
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

Span Responder::target(const Header& request) const {
  if (request.length == 0) return {};
  return qp_->adapter.keys.check(*qp_->domain, {request.address, request.key, request.length},
                                 access_for(request.opcode));
}

// The bytes of one write land in no particular order, so with a seed the last may come first.
bool Responder::place_write(Request& request) {
  Chaos& chaos = qp_->adapter.chaos;
  const Span span = target(request);
  const std::string_view data = request.payload;
  if (request.placed_from == UINT32_MAX && !data.empty()) {
    request.placed_from = data.size();
    const uint64_t start = span.address + request.offset;
    const uint64_t cut = (start + chaos.below(data.size())) / 8 * 8;
    // Those in the middle of a stream are spared more often, or it would crawl.
    const uint64_t odds = requests_.size() <= 4 ? 2 : 32;
    bool early = chaos.one_in(odds) && place_next_write();
    if (cut > start && chaos.one_in(odds)) {
      request.placed_from = cut - start;
      span.write(request.offset + request.placed_from, data.substr(request.placed_from));
      early = true;
    }
    if (early) {
      chaos.close(serving_);
      return !chaos.is_ahead(serving_.closed_until);
    }
  }
  if (request.placed_from != 0) span.write(request.offset, data.substr(0, request.placed_from));
  return true;
}

// A write to a region with relaxed ordering may pass the write before it.
bool Responder::place_next_write() {
  if (requests_.size() < 2 || requests_[1].opcode != MLX5_OPCODE_RDMA_WRITE) return false;
  Request& next = requests_[1];
  try {
    const Span span = target(next);
    if (!span.relaxed) return false;
    span.write(next.offset, next.payload);
  } catch (const Fault&) {
    return false;  // It fails in its turn.
  }
  next.placed_from = 0;
  return true;
}

std::string Responder::apply_atomic(const Request& request) {
  Atomic atomic;
  std::memcpy(&atomic, request.payload.data(), sizeof atomic);
  const Span span = target(request);
  const size_t width = request.length;
  const bool coherent = settings().atomics != Atomics::hca;
  uint64_t old = 0;
  if (coherent && span.gpu == nullptr) {
    old = width == 4 ? apply_coherently<uint32_t>(atomic, span.address)
                     : apply_coherently<uint64_t>(atomic, span.address);
  } else {
    // Atomic only among this device's own: whatever else is stored in between is lost.
    qp_->adapter.fabric.exclusively(coherent ? 0 : qp_->device.index, [&] {
      span.read(0, reinterpret_cast<char*>(&old), width);
      if (qp_->adapter.chaos.one_in(8)) std::this_thread::sleep_for(Microseconds(10));
      const uint64_t result = atomic.apply(old);
      span.write(0, {reinterpret_cast<const char*>(&result), width});
    });
  }
  // Linux sets the NIC to return 8 bytes in the host's order; 4 stay in the network's.
  if (width == 4) old = htobe32(old);
  return {reinterpret_cast<const char*>(&old), width};
}

void Responder::place_send(const Packet& packet) {
  const uint64_t room = total_length(receive_->segments);
  if (packet.offset + packet.part > room) {
    fail_receive(MLX5_CQE_SYNDROME_LOCAL_LENGTH_ERR);
    throw invalid_request(text(packet.length, " bytes do not fit a receive of ", room));
  }
  if (qp_->scatters_receives && packet.length <= Completion::kMostScattered) return;
  try {
    qp_->adapter.keys.scatter(qp_->receives->domain(), receive_->segments, packet.offset,
                              packet.payload);
  } catch (const Fault& fault) {
    fail_receive(fault.syndrome);
    throw Fault{MLX5_CQE_SYNDROME_REMOTE_OP_ERR, "in the receive request, " + fault.reason};
  }
}

void Responder::complete_receive(const Packet& packet) {
  const uint8_t kind = packet.opcode == MLX5_OPCODE_SEND       ? MLX5_CQE_RESP_SEND
                       : packet.opcode == MLX5_OPCODE_SEND_IMM ? MLX5_CQE_RESP_SEND_IMM
                                                               : MLX5_CQE_RESP_WR_IMM;
  Completion completion(kind, qp_->number, qp_->user_index, receive_->index);
  completion.entry.byte_cnt = htobe32(packet.length);
  completion.entry.slid = htobe16(devices()[packet.source_device].lid);
  completion.entry.flags_rqpn = htobe32(uint32_t{packet.global} << 28 | packet.source_qp);
  if (kind != MLX5_CQE_RESP_SEND) completion.entry.imm_inval_pkey = packet.immediate;
  if (is_send(packet.opcode) && qp_->scatters_receives &&
      packet.length <= Completion::kMostScattered) {
    completion.scatter(packet.payload);
  }
  receive_.reset();
  qp_->receive_cq->push(completion, packet.solicited);
}

void Responder::fail_receive(uint8_t syndrome) {
  Completion completion(MLX5_CQE_RESP_ERR, qp_->number, qp_->user_index, receive_->index);
  completion.set_syndrome(syndrome);
  receive_.reset();
  qp_->receive_cq->push(completion);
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
