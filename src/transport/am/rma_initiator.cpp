#include "transport/am/rma_initiator.hpp"

#include <algorithm>

namespace oneside::network {

uint64_t RmaInitiator::expect(int pe, Location to, size_t bytes, Done done) {
  pending_.emplace(++last_token_, PendingReply{pe, {to, std::move(done)}, bytes, bytes});
  return last_token_;
}

uint8_t RmaInitiator::take_fence(Channel channel, int pe) {
  Order& order = order_of(channel);
  if (order.fences == 0) return 0;
  return std::exchange(order.fences_at_last_write[pe], order.fences) != order.fences ? 1 : 0;
}

void RmaInitiator::put(Channel channel, RemoteAddress to, Payload payload, Done done) {
  if (payload.bytes == 0) return;
  order_of(channel).unflushed[to.pe].since_flush = true;
  sender_.add(to.pe,
              {.kind = OpKind::put, .fenced = take_fence(channel, to.pe), .offset = to.offset},
              std::move(payload), std::move(done));
}

void RmaInitiator::get(Channel channel, Location to, RemoteAddress from, size_t bytes, Done done) {
  if (bytes == 0) return;
  // A flush is answered after the gets before it.
  if (!done) order_of(channel).unflushed[from.pe].since_flush = true;
  const uint64_t token = expect(from.pe, to, bytes, std::move(done));
  sender_.add(from.pe,
              {.kind = OpKind::get, .offset = from.offset, .token = token, .operand = bytes});
}

void RmaInitiator::atomic(Channel channel, const Atomic& atomic, RemoteAddress word, Done done,
                          uint64_t* result) {
  OpHeader op{.kind = OpKind::atomic,
              .op = atomic.op,
              .width = atomic.width,
              .fenced = take_fence(channel, word.pe),
              .offset = word.offset,
              .operand = atomic.operand,
              .expected = atomic.expected};
  if (done) {
    op.token = expect(word.pe, Location::on_host(result != nullptr ? result : &discarded_),
                      sizeof *result, std::move(done));
  } else {
    order_of(channel).unflushed[word.pe].since_flush = true;
  }
  sender_.add(word.pe, op);
}

void RmaInitiator::send(int pe, Message message, Done done) {
  sender_.add(
      pe, {.kind = OpKind::message, .fenced = 1, .token = message.tag, .operand = message.subject},
      Payload::of(std::move(message.bytes)), std::move(done));
}

void RmaInitiator::flush(Channel channel, const Done& done) {
  auto& unflushed = order_of(channel).unflushed;
  for (auto entry = unflushed.begin(); entry != unflushed.end();) {
    auto& [pe, peer] = *entry;
    Done flush = peer.flush.lock();
    if (std::exchange(peer.since_flush, false)) {
      peer.flush = flush = std::make_shared<Completion>();
      this->flush(pe, flush);
    }
    if (flush) flush->hold(done);
    entry = flush ? std::next(entry) : unflushed.erase(entry);
  }
}

void RmaInitiator::flush(int pe, Done done) {
  sender_.add(pe, {.kind = OpKind::flush, .token = expect(pe, {}, 0, std::move(done))});
}

std::optional<RmaInitiator::Destination> RmaInitiator::take_reply(int pe, const OpHeader& reply) {
  const auto found = pending_.find(reply.token);
  if (found == pending_.end()) return std::nullopt;
  PendingReply& pending = found->second;
  if (pending.pe != pe || reply.bytes > pending.missing ||
      reply.offset > pending.bytes - reply.bytes) {
    return std::nullopt;
  }
  Destination destination{pending.destination.location + reply.offset, pending.destination.done};
  pending.missing -= reply.bytes;
  if (pending.missing != 0) return destination;
  pending_.erase(found);
  sender_.note_answer(pe);
  return destination;
}

bool RmaInitiator::is_full() const {
  constexpr size_t kMostUnderWay = 4096;
  return sender_.backlog() + pending_.size() >= kMostUnderWay;
}

bool RmaInitiator::needs(int pe) const {
  return sender_.has_work_for(pe) ||
         std::ranges::any_of(pending_, [&](const auto& entry) { return entry.second.pe == pe; });
}

}  // namespace oneside::network
