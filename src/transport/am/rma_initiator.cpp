#include "transport/am/rma_initiator.hpp"

#include <algorithm>

namespace oneside::network {

uint64_t RmaInitiator::expect(int pe, Location to, size_t bytes, Done done) {
  pending_.emplace(++last_token_, PendingReply{pe, {to, std::move(done)}, bytes, bytes});
  return last_token_;
}

void RmaInitiator::put(RemoteAddress to, Payload payload, Done done) {
  if (payload.bytes == 0) return;
  OpHeader op{.kind = OpKind::put, .offset = to.offset};
  if (fences_ != 0) {
    op.fenced = std::exchange(fences_at_last_put_[to.pe], fences_) != fences_ ? 1 : 0;
  }
  unflushed_[to.pe].since_flush = true;
  sender_.add(to.pe, op, std::move(payload), std::move(done));
}

void RmaInitiator::get(Location to, RemoteAddress from, size_t bytes, Done done) {
  if (bytes == 0) return;
  // A flush is answered after the gets before it.
  if (!done) unflushed_[from.pe].since_flush = true;
  const uint64_t token = expect(from.pe, to, bytes, std::move(done));
  sender_.add(from.pe,
              {.kind = OpKind::get, .offset = from.offset, .token = token, .operand = bytes});
}

void RmaInitiator::atomic(const Atomic& atomic, RemoteAddress word, Done done, uint64_t* result) {
  OpHeader op{.kind = OpKind::atomic,
              .op = atomic.op,
              .width = atomic.width,
              .offset = word.offset,
              .operand = atomic.operand,
              .expected = atomic.expected};
  if (done) {
    op.token = expect(word.pe, Location::on_host(result != nullptr ? result : &discarded_),
                      sizeof *result, std::move(done));
  } else {
    unflushed_[word.pe].since_flush = true;
  }
  sender_.add(word.pe, op);
}

void RmaInitiator::message(int pe, uint64_t channel, uint64_t subject, Bytes bytes, Done done) {
  sender_.add(pe, {.kind = OpKind::message, .fenced = 1, .token = channel, .operand = subject},
              Payload::of(std::move(bytes)), std::move(done));
}

void RmaInitiator::quiet(const Done& done) {
  for (auto entry = unflushed_.begin(); entry != unflushed_.end();) {
    auto& [pe, peer] = *entry;
    Done flush = peer.flush.lock();
    if (std::exchange(peer.since_flush, false)) {
      peer.flush = flush = std::make_shared<Completion>();
      sender_.add(pe, {.kind = OpKind::flush, .token = expect(pe, {}, 0, flush)});
    }
    if (flush) flush->hold(done);
    entry = flush ? std::next(entry) : unflushed_.erase(entry);
  }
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
