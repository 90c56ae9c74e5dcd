// How a responder touches memory.
#include <cstring>
#include <thread>

#include "queue_pair.hpp"

namespace soft_nic {
namespace {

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
    throw Fault{MLX5_CQE_SYNDROME_REMOTE_INVAL_REQ_ERR,
                text(packet.length, " bytes do not fit a receive of ", room)};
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

}  // namespace soft_nic
