#include "network/inbox.hpp"

#include <bit>
#include <cstring>

#include "platform/error.hpp"

namespace oneside::network {
namespace {

[[noreturn]] void refuse(uint32_t pe, std::string_view what) {
  fail(Errc::invalid_argument, "refused a message from PE {}: {}", pe, what);
}

template <class T>
T read_at(const Bytes& message, size_t at) {
  T value;
  std::memcpy(&value, message.data() + at, sizeof value);
  return value;
}

/// Takes the same time wherever they differ.
bool same_key(const Key& a, const Key& b) {
  uint8_t difference = 0;
  for (size_t i = 0; i < a.size(); ++i) difference |= a[i] ^ b[i];
  return difference == 0;
}

Record record_at(int pe, const Bytes& message, size_t at) {
  if (message.size() - at < sizeof(Record)) refuse(pe, "it is cut short");
  return read_at<Record>(message, at);
}

}  // namespace

bool Inbox::add(Bytes message, std::unique_ptr<Transport::Offer> offer) {
  if (message.size() < sizeof(Envelope)) return false;
  const auto envelope = read_at<Envelope>(message, 0);
  if (!same_key(envelope.key, key_)) return false;
  if (envelope.source >= static_cast<uint32_t>(n_pes_))
    refuse(envelope.source, "there is no such PE");
  if (offer && message.size() != sizeof(Envelope) + sizeof(Record)) {
    refuse(envelope.source, "its header is not one record");
  }
  if (!offer && take_if_credit(static_cast<int>(envelope.source), message)) return true;
  Source& source = sources_[static_cast<int>(envelope.source)];
  source.pe = static_cast<int>(envelope.source);
  if (static_cast<int32_t>(envelope.sequence - source.next) < 0 ||
      !source.waiting.emplace(envelope.sequence, Parcel{std::move(message), std::move(offer)})
           .second) {
    refuse(source.pe, "it has come before");
  }
  if (!std::exchange(source.active, true)) active_.push_back(&source);
  return true;
}

bool Inbox::take_if_credit(int pe, const Bytes& message) {
  if (message.size() != sizeof(Envelope) + sizeof(Record)) return false;
  const auto record = read_at<Record>(message, sizeof(Envelope));
  if (record.kind != RecordKind::credit) return false;
  if (!to_.outbox.take_credit(pe, record.operand))
    refuse(pe, "it gives credit for more than was sent");
  return true;
}

bool Inbox::work() {
  bool worked = !landed_.empty();
  for (const std::shared_ptr<Landing>& landing : std::exchange(landed_, {})) land(*landing);
  for (Source* const source : active_) {
    while (take_next(*source)) worked = true;
    source->active = !source->waiting.empty();
  }
  std::erase_if(active_, [](const Source* source) { return !source->active; });
  return worked;
}

bool Inbox::take_next(Source& source) {
  const auto next = source.waiting.find(source.next);
  if (next == source.waiting.end()) return false;
  if (source.landing != 0 && !next->second.offer) return false;
  if (next->second.offer) {
    const Record record = read_at<Record>(next->second.message, sizeof(Envelope));
    if (record.fenced != 0 && source.landing != 0) return false;
    if (to_.memory.incoming().is_exhausted()) return false;
  }
  const Parcel parcel = std::move(source.waiting.extract(next).mapped());
  ++source.next;
  const Bytes& message = parcel.message;
  if (parcel.offer) {
    accept(source, read_at<Record>(message, sizeof(Envelope)), *parcel.offer);
    return true;
  }
  for (size_t at = sizeof(Envelope); at < message.size();) {
    const Record record = record_at(source.pe, message, at);
    at += sizeof record;
    if (record.bytes > message.size() - at) refuse(source.pe, "it is cut short");
    carry_out(source.pe, record, message.data() + at);
    at += round_up(record.bytes, 8);
  }
  source.uncredited += charge_for(message.size());
  if (source.uncredited >= least_credit_) {
    to_.outbox.give_credit(source.pe, std::exchange(source.uncredited, 0));
  }
  return true;
}

Location Inbox::exposed(int pe, Spot spot, size_t bytes) const {
  if (const std::optional<Location> found = to_.memory.find(spot, bytes)) return *found;
  refuse(pe, fmt::format("{} bytes at offset {} are outside symmetric memory; check the index and "
                         "the count in that PE's call",
                         bytes, spot % (uint64_t{1} << kOffsetBits)));
}

Requests::Destination Inbox::destination_of(int pe, const Record& record) {
  if (record.kind == RecordKind::put) return {exposed(pe, record.spot, record.bytes), nullptr};
  if (record.kind != RecordKind::reply) refuse(pe, "it is of no known kind");
  std::optional<Requests::Destination> destination = to_.requests.take_reply(pe, record);
  if (!destination) refuse(pe, "it is a reply to nothing that was asked");
  return std::move(*destination);
}

void Inbox::carry_out(int pe, const Record& record, const char* bytes) {
  const Record reply{.kind = RecordKind::reply, .token = record.token};
  switch (record.kind) {
    case RecordKind::get:
      return to_.outbox.add(pe, reply, {exposed(pe, record.spot, record.operand), record.operand});
    case RecordKind::flush: return to_.outbox.add(pe, reply);
    case RecordKind::atomic: return apply_atomic(pe, record);
    case RecordKind::note: return post(pe, record, {bytes, bytes + record.bytes});
    default: break;
  }
  Requests::Destination destination = destination_of(pe, record);
  if (record.fenced != 0) to_.memory.mover().fence();
  to_.memory.mover().copy(destination.location, Location::on_host(bytes), record.bytes);
  to_.memory.mover().hold(std::move(destination.done));
}

void Inbox::apply_atomic(int pe, const Record& record) {
  const bool updates = record.op != AtomicOp::fetch && record.op != AtomicOp::set;
  const unsigned width = record.width;
  if (record.op > AtomicOp::bit_xor || !std::has_single_bit(width) || width > 8 ||
      (updates && width < 4) || record.spot % width != 0) {
    refuse(pe, "its atomic is misaligned or of no known kind");
  }
  const uint64_t before = to_.memory.mover().apply(
      {record.op, record.width, record.operand, record.expected}, exposed(pe, record.spot, width));
  if (record.token == 0) return;
  to_.outbox.add(pe, {.kind = RecordKind::reply, .token = record.token},
                 Payload::copy_of(&before, sizeof before));
}

void Inbox::post(int pe, const Record& record, Bytes bytes) {
  to_.memory.mover().finish();
  to_.mailbox.post(pe, record.token, {record.operand, std::move(bytes)});
}

void Inbox::accept(Source& source, const Record& record, Transport::Offer& offer) {
  if (record.bytes != offer.bytes() || record.bytes > kMostOfferedBytes) {
    refuse(source.pe, "it offers more or fewer bytes than it may");
  }
  const auto landing = std::make_shared<Landing>(Landing{&source, record, {}, nullptr, {}});
  if (record.kind == RecordKind::note) {
    landing->note.resize(record.bytes);
    landing->destination.location = Location::on_host(landing->note.data());
  } else {
    landing->destination = destination_of(source.pe, record);
  }
  std::optional<Transport::Buffer> into =
      to_.memory.for_transport(source.pe, landing->destination.location, record.bytes);
  if (into) {
    to_.memory.mover().finish();  // The NIC would overtake copies that are still queued.
  } else {
    landing->staging = to_.memory.incoming().take();
    into = to_.memory.for_transport(source.pe, Location::on_host(landing->staging.get()),
                                    record.bytes);
  }
  ++source.landing;
  offer.accept(source.pe, std::move(into.value()),
               when_done([this, landing] { landed_.push_back(landing); }));
}

void Inbox::land(Landing& landing) {
  const Location to = landing.destination.location;
  Mover& mover = to_.memory.mover();
  if (landing.staging) {
    mover.copy_pinned(to, Location::on_host(landing.staging.get()), landing.record.bytes);
  } else if (to.on_gpu) {
    mover.follow_nic_writes();
  } else if (landing.record.kind == RecordKind::note) {
    post(landing.source->pe, landing.record, std::move(landing.note));
  }
  mover.hold(std::move(landing.staging));
  mover.hold(std::move(landing.destination.done));
  --landing.source->landing;
}

}  // namespace oneside::network
