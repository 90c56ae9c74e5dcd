#include "diagnostics/status_relay.hpp"

#include <atomic>
#include <memory>

#include "bootstrap/tcp.hpp"
#include "diagnostics/robust_mutex.hpp"

namespace oneside {
namespace {

using namespace std::chrono_literals;
using Kind = StatusMessage::Kind;

/// However many PEs a node has, their watchdogs pump no oftener.
constexpr auto kShortestRest = 20ms;
/// For a claim to reach the root and the answer to come back, at a watchdog's pace on each node.
constexpr auto kArbitrationTime = 1200ms;
/// With more than this under way, routine news is dropped. The socket has room for the rest.
constexpr size_t kBacklog = 32 * KiB;
constexpr int kSendRoom = 4 * kBacklog;

template <class Outbox>
void post_to_all(Outbox& outbox, const StatusMessage& dispatch, size_t but_line = SIZE_MAX) {
  for (size_t line = 0; line < outbox.size(); ++line) {
    if (line != but_line) outbox[line].push_back(dispatch);
  }
}

}  // namespace

/// Of all the PEs of a node. The mutex guards what is not atomic, and the lines.
struct StatusRelay::Shared {
  pthread_mutex_t mutex;
  std::atomic<Clock::time_point> last_pump;
  std::array<std::atomic<bool>, 1 + JobLayout::kFanOut> closed;
  std::atomic<uint32_t> claim;  ///< The first that this node has made or heard, packed.
  std::atomic<bool> report_made;
  bool claim_sent;
  bool conclusion_sent;
  struct Told {
    uint32_t standing;
    int64_t turn;
  };
  std::array<Told, kMaxPes> told;  ///< What was last sent of each PE.
};

StatusRelay::StatusRelay(Bootstrap& bootstrap, StatusTable& bulletin, Seconds patience)
    : bulletin_(bulletin),
      patience_(patience),
      layout_(bootstrap.layout()),
      own_pes_(layout_.pes_on(bootstrap.node_of(bootstrap.pe()))),
      has_parent_(bootstrap.node_of(bootstrap.pe()) != layout_.root),
      lines_(bootstrap.share_lines()) {
  Descriptor file;
  if (bootstrap.node().rank() == 0) {
    file = create_memory_file("oneside-courier", sizeof(Shared));
    memory_ = Mapping(file, sizeof(Shared));
    make_robust(shared().mutex);
    for (const Bootstrap::ControlConnection& line : lines_) set_send_room(line.socket, kSendRoom);
    for (int pe = 0; pe < bootstrap.n_pes(); ++pe) {
      if (bootstrap.node().rank_of(pe) >= 0) continue;
      bulletin.place_elsewhere(pe, layout_.sites[bootstrap.node_of(pe)].node.name());
    }
  }
  file = bootstrap.node().broadcast(file);
  if (memory_.data() == nullptr) memory_ = Mapping(file, sizeof(Shared));
}

Clock::duration StatusRelay::period() const { return std::max(200ms, bulletin_.n_pes() * 1ms); }

void StatusRelay::pump() {
  if (Clock::now() - shared().last_pump.load() >= kShortestRest) try_pump();
}

bool StatusRelay::try_pump() {
  const int result = ::pthread_mutex_trylock(&shared().mutex);
  if (result == EOWNERDEAD) ::pthread_mutex_consistent(&shared().mutex);
  if (result != 0 && result != EOWNERDEAD) return false;
  const std::unique_ptr<pthread_mutex_t, int (*)(pthread_mutex_t*)> lock(&shared().mutex,
                                                                         ::pthread_mutex_unlock);
  shared().last_pump = Clock::now();
  Outbox outbox(lines_.size());
  for (size_t line = 0; line < lines_.size(); ++line) take_in(line, outbox);
  post_verdicts(outbox);
  post_own_pes(outbox);
  for (size_t line = 0; line < lines_.size(); ++line) send(line, outbox[line]);
  return true;
}

void StatusRelay::take_in(size_t line, Outbox& outbox) {
  if (shared().closed[line]) return;
  bool closed = false;
  for (const StatusMessage& dispatch : StatusMessage::take_from(lines_[line].socket, closed)) {
    if (dispatch.kind == Kind::routine || dispatch.kind == Kind::change) {
      if (StatusUpdate posting{}; dispatch.read(posting)) bulletin_.copy_in(posting);
      post_to_all(outbox, dispatch, line);
    } else if (dispatch.kind == Kind::reported) {
      bulletin_.claim_report(Clock::now());
      post_to_all(outbox, dispatch, line);
    } else if (uint32_t packed = 0, none = 0; dispatch.read(packed)) {
      if (dispatch.kind == Kind::conclusion) bulletin_.conclude(AbortReason::unpack(packed));
      shared().claim.compare_exchange_strong(none, packed);
    }
  }
  // The kernel closes a line that has been silent for long enough; lost_contact() tells of those.
  if (!closed || is_silent(lines_[line].socket, patience_)) return;
  for (const int pe : layout_.pes_on(lines_[line].node)) bulletin_.mark_gone(pe);
  shared().closed[line] = true;
}

void StatusRelay::post_verdicts(Outbox& outbox) {
  if (shared().report_made.exchange(false)) post_to_all(outbox, {Kind::reported, {}});
  if (const uint32_t claim = shared().claim; claim != 0) {
    if (!has_parent_ || !is_open(0)) {
      bulletin_.conclude(AbortReason::unpack(claim));
    } else if (!std::exchange(shared().claim_sent, true)) {
      outbox[0].push_back(StatusMessage::of(Kind::claim, claim));
    }
  }
  const std::optional<AbortReason> conclusion = bulletin_.conclusion();
  if (conclusion && !std::exchange(shared().conclusion_sent, true)) {
    post_to_all(outbox, StatusMessage::of(Kind::conclusion, conclusion->pack()));
  }
}

void StatusRelay::post_own_pes(Outbox& outbox) {
  for (const int pe : own_pes_) {
    // Each PE has its own moment in the period, so that a large job's news comes evenly.
    const int64_t turn =
        (Clock::now().time_since_epoch() + period() * pe / bulletin_.n_pes()) / period();
    const uint32_t standing = bulletin_.standing_of(pe);
    const Shared::Told before = std::exchange(shared().told[pe], {standing, turn});
    if (standing != before.standing) {
      post_to_all(outbox, StatusMessage::of(Kind::change, bulletin_.copy_out(pe)));
    } else if (turn != before.turn && bulletin_.presence(pe) == PeLiveness::present) {
      post_to_all(outbox, StatusMessage::of(Kind::routine, bulletin_.copy_out(pe)));
    }
  }
}

void StatusRelay::send(size_t line, std::span<const StatusMessage> dispatches) const {
  if (dispatches.empty() || shared().closed[line]) return;
  const Socket& socket = lines_[line].socket;
  const size_t backlog = bytes_under_way(socket);
  std::vector<std::byte> stream;
  for (const StatusMessage& dispatch : dispatches) {
    if (dispatch.kind != Kind::routine || backlog + stream.size() < kBacklog) {
      dispatch.append_to(stream);
    }
  }
  // Half a dispatch must not be followed by another. A line that has closed shows when it is read.
  if (!socket.send(stream, Deadline::after(patience_ / 2 + 1s))) socket.hang_up();
}

bool StatusRelay::is_open(size_t line) const {
  return !shared().closed[line] && !is_silent(lines_[line].socket, patience_);
}

void StatusRelay::flush(Deadline deadline) {
  while (!try_pump() && !deadline.passed()) Deadline::after(1ms).sleep();
  for (size_t line = 0; line < lines_.size(); ++line) {
    // Closing a socket that has unread input throws away its output.
    while (is_open(line) && bytes_under_way(lines_[line].socket) != 0 && !deadline.passed()) {
      Deadline::after(1ms).sleep();
      pump();
    }
  }
}

std::optional<std::string> StatusRelay::lost_contact() const {
  for (size_t line = 0; line < lines_.size(); ++line) {
    if (shared().closed[line] || is_open(line)) continue;
    const int here = layout_.node_of[bulletin_.my_pe()];
    return fmt::format(
        "lost contact with {}: that node has not answered {} for {:g} s, so it is down or the "
        "link is cut; ONESIDE_PEER_TIMEOUT allows more time",
        layout_.describe(lines_[line].node), layout_.sites[here].node.name(), patience_.count());
  }
  return std::nullopt;
}

bool StatusRelay::is_a_bridge() const {
  int open = 0;
  for (size_t line = 0; line < lines_.size(); ++line) open += is_open(line) ? 1 : 0;
  return open > 1;
}

void StatusRelay::arbitrate(AbortReason claim) {
  uint32_t none = 0;
  shared().claim.compare_exchange_strong(none, claim.pack());
  const Deadline deadline = Deadline::after(kArbitrationTime);
  for (try_pump(); !bulletin_.conclusion() && !deadline.passed(); try_pump()) {
    Deadline::after(2ms).sleep();
  }
}

void StatusRelay::announce_report() {
  shared().report_made = true;
  try_pump();
}

}  // namespace oneside
