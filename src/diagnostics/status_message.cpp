#include "diagnostics/status_message.hpp"

#include <cstring>

namespace oneside {
namespace {

struct Header {
  StatusMessage::Kind kind;
  uint16_t body_bytes;
};

/// More than any message.
constexpr size_t kBytesAtOnce = 64 * KiB;

constexpr std::byte kZero{0};
constexpr size_t kLongestRun = 255;

}  // namespace

std::vector<std::byte> StatusMessage::squeeze(std::span<const std::byte> plain) {
  std::vector<std::byte> squeezed;
  for (size_t at = 0; at < plain.size();) {
    squeezed.push_back(plain[at++]);
    if (squeezed.back() != kZero) continue;
    size_t run = 1;
    for (; at < plain.size() && plain[at] == kZero && run < kLongestRun; ++at) ++run;
    squeezed.push_back(static_cast<std::byte>(run));
  }
  return squeezed;
}

bool StatusMessage::expand(std::span<const std::byte> squeezed, std::span<std::byte> plain) {
  for (size_t at = 0; at < squeezed.size();) {
    const std::byte value = squeezed[at++];
    if (value == kZero && at == squeezed.size()) return false;
    const size_t run = value == kZero ? static_cast<size_t>(squeezed[at++]) : 1;
    if (run > plain.size()) return false;
    std::fill_n(plain.begin(), run, value);
    plain = plain.subspan(run);
  }
  return plain.empty();
}

void StatusMessage::append_to(std::vector<std::byte>& stream) const {
  const Header header{kind, static_cast<uint16_t>(body.size())};
  std::ranges::copy(bytes_of(header), std::back_inserter(stream));
  std::ranges::copy(body, std::back_inserter(stream));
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
