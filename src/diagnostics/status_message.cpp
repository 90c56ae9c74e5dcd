#include "diagnostics/status_message.hpp"

#include <algorithm>
#include <cstring>

namespace oneside {
namespace {

struct Header {
  StatusMessage::Kind kind;
  uint16_t body_bytes;
};

/// More than any message.
constexpr size_t kBytesAtOnce = 64 * KiB;

/// Calls `visit` on each field, in the order in which they are sent, and on no wait beyond those in
/// use. The bindings stop compiling when a struct gains a field.
template <class Update, class Visit>
void for_each_field(Update& update, Visit visit) {
  const auto visit_all = [&](auto&... fields) { (visit(fields), ...); };
  auto& [pe, exit_word, sent, state, final_steps] = update;
  auto& [liveness, pid, exit_status, host, scheduler, snapshot] = state;
  auto& [when, last_collective, unlisted_threads, count, listed] = snapshot;
  visit_all(pe, exit_word, sent, final_steps, liveness, pid, exit_status, host, scheduler, when,
            last_collective, unlisted_threads, count);
  for (auto& wait : std::span(listed).first(snapshot.waits().size())) {
    auto& [since, call, subject, digest, seen, step, on_gpu, in_kernel, block, thread, threads] =
        wait;
    visit_all(since, call, subject, digest, seen, step, on_gpu, in_kernel, block, thread, threads);
  }
}

/// A field is sent as a length and that many of its bytes. The rest of it is zeros.
using FieldLength = uint16_t;

/// Fills `to` from the front of `stream`, which it shortens. False if that has too little.
bool take_bytes(std::span<const std::byte>& stream, std::span<std::byte> to) {
  if (stream.size() < to.size()) return false;
  std::ranges::copy(stream.first(to.size()), to.begin());
  stream = stream.subspan(to.size());
  return true;
}

}  // namespace

StatusMessage StatusMessage::of(const StatusUpdate& update) {
  StatusMessage message{Kind::update, {}};
  for_each_field(update, [&](const auto& field) {
    const std::span<const std::byte> bytes = bytes_of(field);
    FieldLength length = sizeof field;
    while (length > 0 && bytes[length - 1] == std::byte{0}) --length;
    append_bytes(message.body, bytes_of(length));
    append_bytes(message.body, bytes.first(length));
  });
  return message;
}

StatusMessage StatusMessage::of(Kind kind, AbortReason reason) {
  StatusMessage message{kind, {}};
  append_bytes(message.body, bytes_of(reason.pack()));
  return message;
}

std::optional<StatusUpdate> StatusMessage::update() const {
  StatusUpdate update{};
  std::span<const std::byte> rest = body;
  bool valid = true;
  for_each_field(update, [&](auto& field) {
    const std::span<std::byte> bytes = writable_bytes_of(field);
    std::ranges::fill(bytes, std::byte{0});
    FieldLength length = 0;
    valid = valid && take_bytes(rest, writable_bytes_of(length)) && length <= bytes.size() &&
            take_bytes(rest, bytes.first(length));
  });
  if (!valid || !rest.empty()) return std::nullopt;
  return update;
}

std::optional<AbortReason> StatusMessage::abort_reason() const {
  uint32_t packed = 0;
  std::span<const std::byte> rest = body;
  if (!take_bytes(rest, writable_bytes_of(packed)) || !rest.empty()) return std::nullopt;
  return AbortReason::unpack(packed);
}

void StatusMessage::append_to(std::vector<std::byte>& stream) const {
  const Header header{kind, static_cast<uint16_t>(body.size())};
  append_bytes(stream, bytes_of(header));
  append_bytes(stream, body);
}

std::vector<StatusMessage> StatusMessage::take_from(const Socket& socket, bool& closed) {
  std::vector<StatusMessage> taken;
  while (readable(socket.get())) {
    // Asked first: all that was sent before the end has then arrived.
    const bool ended = Deadline::after({}).wait(socket.get(), POLLRDHUP);
    std::vector<std::byte> stream(kBytesAtOnce);
    const ssize_t got = ::recv(socket.get(), stream.data(), stream.size(), MSG_PEEK);
    const std::span<const std::byte> arrived = std::span(stream).first(std::max<ssize_t>(got, 0));
    std::span<const std::byte> rest = arrived;
    for (Header header{}; rest.size() >= sizeof header;) {
      std::memcpy(&header, rest.data(), sizeof header);
      if (rest.size() < sizeof header + header.body_bytes) break;
      const std::span body = rest.subspan(sizeof header, header.body_bytes);
      taken.push_back({header.kind, {body.begin(), body.end()}});
      rest = rest.subspan(sizeof header + body.size());
    }
    if (rest.size() == arrived.size()) {
      closed = ended;
      break;
    }
    socket.receive(std::span(stream).first(arrived.size() - rest.size()));
  }
  return taken;
}

}  // namespace oneside
