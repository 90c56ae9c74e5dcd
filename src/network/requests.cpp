#include "network/requests.hpp"

#include <algorithm>

namespace oneside::network {

uint64_t Requests::expect(int pe, Location to, size_t bytes, Done done) {
  owed_.emplace(++last_token_, Owed{pe, {to, std::move(done)}, bytes, bytes});
  return last_token_;
}

void Requests::put(Far to, Payload payload, Done done) {
  if (payload.bytes == 0) return;
  Record record{.kind = RecordKind::put, .spot = to.spot};
  if (fences_ != 0) {
    record.fenced = std::exchange(fences_at_last_put_[to.pe], fences_) != fences_ ? 1 : 0;
  }
  unsettled_[to.pe].since_flush = true;
  outbox_.add(to.pe, record, std::move(payload), std::move(done));
}

void Requests::get(Location to, Far from, size_t bytes, Done done) {
  if (bytes == 0) return;
  // A flush is answered after the gets before it.
  if (!done) unsettled_[from.pe].since_flush = true;
  const uint64_t token = expect(from.pe, to, bytes, std::move(done));
  outbox_.add(from.pe,
              {.kind = RecordKind::get, .spot = from.spot, .token = token, .operand = bytes});
}

void Requests::atomic(const Atomic& atomic, Far word, Done done, uint64_t* result) {
  Record record{.kind = RecordKind::atomic,
                .op = atomic.op,
                .width = atomic.width,
                .spot = word.spot,
                .operand = atomic.operand,
                .expected = atomic.expected};
  if (done) {
    record.token = expect(word.pe, Location::on_host(result != nullptr ? result : &discarded_),
                          sizeof *result, std::move(done));
  } else {
    unsettled_[word.pe].since_flush = true;
  }
  outbox_.add(word.pe, record);
}

void Requests::note(int pe, uint64_t channel, uint64_t subject, Bytes bytes, Done done) {
  outbox_.add(pe, {.kind = RecordKind::note, .fenced = 1, .token = channel, .operand = subject},
              Payload::of(std::move(bytes)), std::move(done));
}

void Requests::quiet(const Done& done) {
  for (auto entry = unsettled_.begin(); entry != unsettled_.end();) {
    auto& [pe, peer] = *entry;
    Done flush = peer.flush.lock();
    if (std::exchange(peer.since_flush, false)) {
      peer.flush = flush = std::make_shared<Completion>();
      outbox_.add(pe, {.kind = RecordKind::flush, .token = expect(pe, {}, 0, flush)});
    }
    if (flush) flush->hold(done);
    entry = flush ? std::next(entry) : unsettled_.erase(entry);
  }
}

std::optional<Requests::Destination> Requests::take_reply(int pe, const Record& reply) {
  const auto found = owed_.find(reply.token);
  if (found == owed_.end()) return std::nullopt;
  Owed& owed = found->second;
  if (owed.pe != pe || reply.bytes > owed.missing || reply.spot > owed.bytes - reply.bytes) {
    return std::nullopt;
  }
  Destination destination{owed.destination.location + reply.spot, owed.destination.done};
  owed.missing -= reply.bytes;
  if (owed.missing != 0) return destination;
  owed_.erase(found);
  outbox_.note_answer(pe);
  return destination;
}

bool Requests::is_full() const {
  constexpr size_t kMostUnderWay = 4096;
  return outbox_.backlog() + owed_.size() >= kMostUnderWay;
}

bool Requests::needs(int pe) const {
  return outbox_.has_work_for(pe) ||
         std::ranges::any_of(owed_, [&](const auto& entry) { return entry.second.pe == pe; });
}

}  // namespace oneside::network
