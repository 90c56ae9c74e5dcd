#include "network/outbox.hpp"

namespace oneside::network {
namespace {

constexpr int kMostOffersToAPeer = 16;
/// Smaller pieces let the copy out of one GPU, the wire and the copy into the other overlap.
constexpr size_t kStagedPieceBytes = 256 * KiB;
/// A NIC delivers the smallest reads with their completions, and so not to a GPU.
constexpr size_t kLeastPieceBytes = 4 * KiB;

// Past either of these, a peer's records wait until it has no message with the transport.
constexpr int kMostMessagesToAPeer = 16;
constexpr int kMostMessages = 256;

size_t next_piece(size_t left, size_t most) {
  if (left <= most) return left;
  return left - most < kLeastPieceBytes ? most - kLeastPieceBytes : most;
}

bool asks_for_reply(const Record& record) {
  return record.token != 0 && record.kind != RecordKind::reply && record.kind != RecordKind::note;
}

template <class T>
void append(Bytes& message, const T& value) {
  const auto* const bytes = reinterpret_cast<const char*>(&value);
  message.insert(message.end(), bytes, bytes + sizeof value);
}

}  // namespace

void Outbox::add(int pe, const Record& record, Payload payload, Done done) {
  Peer& peer = peers_[pe];
  peer.pe = pe;
  const bool is_reply = record.kind == RecordKind::reply;
  (is_reply ? peer.replies : peer.requests)
      .push_back({record, std::move(payload), std::move(done)});
  if (!is_reply) ++backlog_;
  if (!std::exchange(peer.active, true)) active_.push_back(&peer);
}

bool Outbox::pump() {
  bool worked = false;
  for (Peer* const peer : active_) {
    for (bool took = true; took; worked = worked || took) {
      took = take_next(*peer, peer->replies);
      took = take_next(*peer, peer->requests) || took;
    }
  }
  // Only now, so that one wait for the GPU serves all the messages.
  for (Peer* const peer : active_) {
    send_message(*peer);
    peer->active = peer->has_work();
  }
  std::erase_if(active_, [](const Peer* peer) { return !peer->active; });
  return worked;
}

void Outbox::give_credit(int pe, size_t charge) {
  Bytes message;
  append(message, Envelope{key_, static_cast<uint32_t>(my_pe_), 0});
  append(message, Record{.kind = RecordKind::credit, .operand = charge});
  transport_.send(pe, std::move(message), nullptr);
}

bool Outbox::take_credit(int pe, size_t charge) {
  const auto peer = peers_.find(pe);
  if (peer == peers_.end() || charge > peer->second.charged) return false;
  peer->second.charged -= charge;
  return true;
}

bool Outbox::take_next(Peer& peer, std::deque<Item>& queue) {
  if (queue.empty()) return false;
  Item& item = queue.front();
  const bool asks = asks_for_reply(item.record);
  if (asks && peer.unanswered == most_unanswered_) return false;
  if (item.payload.bytes <= kMostCarriedBytes) {
    if (!make_room(peer, sizeof(Record) + round_up(item.payload.bytes, 8))) return false;
    carry(peer, item);
  } else if (!offer_piece(peer, item)) {
    return false;
  } else if (item.offered < item.payload.bytes) {
    return true;
  }
  if (asks) ++peer.unanswered;
  if (item.record.kind != RecordKind::reply) --backlog_;
  queue.pop_front();
  return true;
}

bool Outbox::make_room(Peer& peer, size_t bytes) {
  if (peer.message.size() + bytes > kMostMessageBytes) send_message(peer);
  if (!peer.message.empty()) return true;
  if (peer.charged >= window_ && !peer.lost) return false;
  if (peer.messages != 0 && (peer.messages >= kMostMessagesToAPeer || messages_ >= kMostMessages)) {
    return false;
  }
  ++peer.messages;
  ++messages_;
  peer.message.reserve(kMostMessageBytes);
  begin_message(peer, peer.message);
  return true;
}

void Outbox::carry(Peer& peer, Item& item) {
  const size_t padded = round_up(item.payload.bytes, 8);
  item.record.bytes = item.payload.bytes;
  append(peer.message, item.record);
  const size_t at = peer.message.size();
  peer.message.resize(at + padded);
  memory_.mover().copy(Location::on_host(peer.message.data() + at), item.payload.from,
                       item.payload.bytes);
  if (item.record.kind == RecordKind::note) return peer.until_sent.push_back(std::move(item.done));
  if (item.payload.from.on_gpu) memory_.mover().hold(std::move(item.done));
}

bool Outbox::offer_piece(Peer& peer, Item& item) {
  if (peer.offers == kMostOffersToAPeer) return false;
  const Location from = item.payload.from + item.offered;
  const size_t left = item.payload.bytes - item.offered;
  size_t bytes = next_piece(left, kMostOfferedBytes);
  std::optional<Transport::Buffer> buffer = memory_.for_transport(peer.pe, from, bytes);
  std::shared_ptr<char> staging;
  if (!buffer) {
    staging = memory_.outgoing().take();
    if (!staging) return false;
    if (item.payload.bytes < 4 * kMostOfferedBytes) bytes = next_piece(left, kStagedPieceBytes);
    memory_.mover().copy_pinned(Location::on_host(staging.get()), from, bytes);
    buffer = memory_.for_transport(peer.pe, Location::on_host(staging.get()), bytes);
  }
  memory_.mover().finish();
  send_message(peer);

  Record record = item.record;
  record.bytes = bytes;
  record.spot += item.offered;
  record.fenced = item.offered == 0 ? record.fenced : 0;
  Bytes header;
  begin_message(peer, header);
  append(header, record);
  item.offered += bytes;
  ++peer.offers;
  ++offers_;
  // Only a note owns so many bytes, and a note is one piece.
  transport_.offer(peer.pe, std::move(header), std::move(buffer.value()),
                   when_done([this, &peer, staging, owned = std::move(item.payload.owned),
                              done = staging ? nullptr : item.done] {
                     --peer.offers;
                     --offers_;
                   }));
  return true;
}

void Outbox::begin_message(Peer& peer, Bytes& message) {
  append(message, Envelope{key_, static_cast<uint32_t>(my_pe_), peer.sequence++});
}

void Outbox::send_message(Peer& peer) {
  if (peer.message.empty()) return;
  memory_.mover().finish();
  peer.charged += charge_for(peer.message.size());
  transport_.send(peer.pe, std::exchange(peer.message, {}),
                  when_done([this, &peer, done = std::exchange(peer.until_sent, {})] {
                    --peer.messages;
                    --messages_;
                  }));
}

}  // namespace oneside::network
