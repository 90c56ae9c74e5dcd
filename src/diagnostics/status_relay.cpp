#include "diagnostics/status_relay.hpp"

#include <atomic>
#include <memory>

#include "bootstrap/tcp.hpp"
#include "diagnostics/robust_mutex.hpp"

namespace oneside {
namespace {

using namespace std::chrono_literals;
using Kind = StatusMessage::Kind;

/// However many PEs a node has, their watchdogs poll no more often.
constexpr auto kMinPollInterval = 20ms;
/// A poll that has lasted this long is taken for stalled. The other PEs then send this often.
constexpr auto kStallTime = 200ms;
/// For a claim to reach the root and the answer to come back, at a watchdog's pace on each node.
constexpr auto kArbitrationTime = 1200ms;
/// With more than this unacknowledged, updates wait. The socket has room for the events.
constexpr size_t kWindow = 32 * KiB;
constexpr int kSendBuffer = 4 * kWindow;

template <class SendQueues>
void post_to_all(SendQueues& queues, const StatusMessage& message, size_t except_link = SIZE_MAX) {
  for (size_t link = 0; link < queues.size(); ++link) {
    if (link != except_link) queues[link].push_back(message);
  }
}

}  // namespace

/// Of all the PEs of a node. The mutex guards what is not atomic, and the connections.
struct alignas(8) StatusRelay::Shared {
  pthread_mutex_t mutex;
  std::atomic<Clock::time_point> last_poll;
  std::atomic<Clock::time_point> last_sent_past;
  std::array<std::atomic<bool>, 1 + JobLayout::kFanOut> closed;
  std::array<std::atomic<bool>, 1 + JobLayout::kFanOut> behind;  ///< Updates wait for room.
  std::atomic<uint32_t> claim;  ///< The first that this node has made or received, packed.
  std::atomic<bool> report_made;
  bool claim_sent;
  bool abort_sent;
};

/// One for each PE follows the Shared.
struct StatusRelay::Backlog {
  uint32_t links;  ///< A bit for each connection on which the PE's state is yet to be sent.
  // For a PE of this node, when that was last asked for.
  uint32_t lifecycle;
  int64_t turn;
};

StatusRelay::Backlog& StatusRelay::backlog(int pe) const {
  return reinterpret_cast<Backlog*>(&shared() + 1)[pe];
}

StatusRelay::StatusRelay(const JobLayout& layout, LocalGroup& node,
                         std::vector<Bootstrap::ControlConnection> links, StatusTable& status_table,
                         Seconds peer_timeout)
    : status_table_(status_table),
      peer_timeout_(peer_timeout),
      layout_(layout),
      own_pes_(layout.pes_on(layout.node_of[status_table.my_pe()])),
      has_parent_(layout.node_of[status_table.my_pe()] != layout.root),
      links_(std::move(links)) {
  const size_t bytes = sizeof(Shared) + status_table.n_pes() * sizeof(Backlog);
  Descriptor file;
  if (node.rank() == 0) {
    file = create_memory_file("oneside-relay", bytes);
    memory_ = Mapping(file, bytes);
    make_robust(shared().mutex);
    for (const Bootstrap::ControlConnection& link : links_)
      set_send_buffer(link.socket, kSendBuffer);
    for (int pe = 0; pe < status_table.n_pes(); ++pe) {
      if (std::ranges::binary_search(own_pes_, pe)) continue;
      status_table.place_elsewhere(pe, layout.nodes[layout.node_of[pe]].node.name());
    }
  }
  file = node.broadcast(file);
  if (memory_.data() == nullptr) memory_ = Mapping(file, bytes);
}

void StatusRelay::poll() {
  if (Clock::now() - shared().last_poll.load() >= kMinPollInterval) try_poll();
}

bool StatusRelay::try_poll() {
  const int result = ::pthread_mutex_trylock(&shared().mutex);
  if (result == EOWNERDEAD) ::pthread_mutex_consistent(&shared().mutex);
  if (result != 0 && result != EOWNERDEAD) {
    send_past_stalled_poll();
    return false;
  }
  const std::unique_ptr<pthread_mutex_t, int (*)(pthread_mutex_t*)> lock(&shared().mutex,
                                                                         ::pthread_mutex_unlock);
  shared().last_poll = Clock::now();
  SendQueues queues(links_.size());
  std::vector<size_t> closing;
  for (size_t link = 0; link < links_.size(); ++link) {
    if (receive(link, queues)) closing.push_back(link);
  }
  post_job_events(queues);
  post_own_pes();
  for (size_t link = 0; link < links_.size(); ++link) send(link, queues[link]);
  // Only now, so that what those PEs last said has been passed on as they said it.
  for (const size_t link : closing) {
    for (const int pe : layout_.pes_on(links_[link].node)) status_table_.mark_gone(pe);
    shared().closed[link] = true;
  }
  return true;
}

// The poll may go on at any moment, so this changes nothing that the mutex guards, and cannot read.
// It can send: the kernel takes a send that has room as a whole, and a repeated update or abort
// does no harm. If the poll then sends an older update, the next one finds the backlog out of date.
void StatusRelay::send_past_stalled_poll() const {
  const Clock::time_point now = Clock::now();
  Clock::time_point last = shared().last_sent_past;
  if (now - std::max(last, shared().last_poll.load()) < kStallTime) return;
  if (!shared().last_sent_past.compare_exchange_strong(last, now)) return;
  std::vector<std::byte> stream;
  if (const std::optional<AbortReason> reason = status_table_.abort_reason()) {
    StatusMessage::of(Kind::abort, *reason).append_to(stream);
  }
  for (size_t i = 0; i < own_pes_.size() && stream.size() < kWindow; ++i) {
    StatusMessage::of(status_table_.copy_out(own_pes_[i])).append_to(stream);
  }
  for (size_t link = 0; link < links_.size(); ++link) {
    if (is_open(link) && unacknowledged_bytes(links_[link].socket) < kWindow) write(link, stream);
  }
}

bool StatusRelay::receive(size_t link, SendQueues& queues) {
  if (shared().closed[link]) return false;
  bool closed = false;
  for (const StatusMessage& message : StatusMessage::take_from(links_[link].socket, closed)) {
    if (message.kind == Kind::update) {
      const std::optional<StatusUpdate> update = message.update();
      if (update && status_table_.copy_in(*update)) backlog(update->pe).links = ~(1U << link);
    } else if (message.kind == Kind::reported) {
      status_table_.claim_report(Clock::now());
      post_to_all(queues, message, link);
    } else if (const std::optional<AbortReason> reason = message.abort_reason()) {
      if (message.kind == Kind::abort) status_table_.set_abort_reason(*reason);
      uint32_t none = 0;
      shared().claim.compare_exchange_strong(none, reason->pack());
    }
  }
  // The kernel closes a connection that has been silent for long enough; lost_contact() tells of
  // those.
  return closed && !is_unresponsive(links_[link].socket, peer_timeout_);
}

void StatusRelay::post_job_events(SendQueues& queues) {
  if (shared().report_made.exchange(false)) post_to_all(queues, {Kind::reported, {}});
  if (const uint32_t claim = shared().claim; claim != 0) {
    if (!has_parent_ || !is_open(0)) {
      status_table_.set_abort_reason(AbortReason::unpack(claim));
    } else if (!std::exchange(shared().claim_sent, true)) {
      queues[0].push_back(StatusMessage::of(Kind::claim, AbortReason::unpack(claim)));
    }
  }
  const std::optional<AbortReason> reason = status_table_.abort_reason();
  if (reason && !std::exchange(shared().abort_sent, true)) {
    post_to_all(queues, StatusMessage::of(Kind::abort, *reason));
  }
}

void StatusRelay::post_own_pes() {
  const Clock::duration period = update_period(status_table_.n_pes());
  for (const int pe : own_pes_) {
    // Each PE has its own moment in the period, so that a large job's updates come evenly.
    const int64_t turn =
        (Clock::now().time_since_epoch() + period * pe / status_table_.n_pes()) / period;
    const uint32_t lifecycle = status_table_.lifecycle_of(pe);
    const Backlog before = backlog(pe);
    const bool is_due = lifecycle != before.lifecycle ||
                        (turn != before.turn && status_table_.liveness(pe) == PeLiveness::present);
    backlog(pe) = {is_due ? ~0U : before.links, lifecycle, turn};
  }
}

void StatusRelay::send(size_t link, std::span<const StatusMessage> events) {
  if (shared().closed[link]) return;
  const size_t in_flight = unacknowledged_bytes(links_[link].socket);
  std::vector<std::byte> stream;
  for (const StatusMessage& event : events) event.append_to(stream);
  const auto add = [&](int pe) {
    if ((backlog(pe).links >> link & 1) == 0) return true;
    if (in_flight + stream.size() >= kWindow) return false;
    backlog(pe).links &= ~(1U << link);
    StatusMessage::of(status_table_.copy_out(pe)).append_to(stream);
    return true;
  };
  // This node's own first: a neighbour takes them for lost unless it hears that they have left.
  bool has_room = std::ranges::all_of(own_pes_, add);
  for (int pe = 0; has_room && pe < status_table_.n_pes(); ++pe) has_room = add(pe);
  shared().behind[link] = !has_room;
  if (!stream.empty()) write(link, stream);
}

void StatusRelay::write(size_t link, std::span<const std::byte> stream) const {
  const Socket& socket = links_[link].socket;
  // Half a message must not be followed by another. A closed connection shows when it is read.
  if (!socket.send(stream, Deadline::after(peer_timeout_ / 2 + 1s))) socket.shut_down();
}

bool StatusRelay::is_open(size_t link) const {
  return !shared().closed[link] && !is_unresponsive(links_[link].socket, peer_timeout_);
}

void StatusRelay::flush(Deadline deadline) {
  while (!try_poll() && !deadline.passed()) Deadline::after(1ms).sleep();
  for (size_t link = 0; link < links_.size(); ++link) {
    // Closing a socket that has unread input throws away its output.
    while (is_open(link) && !deadline.passed() &&
           (shared().behind[link] || unacknowledged_bytes(links_[link].socket) != 0)) {
      Deadline::after(1ms).sleep();
      poll();
    }
  }
}

std::optional<std::string> StatusRelay::lost_contact() const {
  for (size_t link = 0; link < links_.size(); ++link) {
    if (shared().closed[link] || is_open(link)) continue;
    const int here = layout_.node_of[status_table_.my_pe()];
    return fmt::format(
        "lost contact with {}: that node has not answered {} for {:g} s, so it is down or the "
        "link is cut; ONESIDE_PEER_TIMEOUT allows more time",
        layout_.describe(links_[link].node), layout_.nodes[here].node.name(),
        peer_timeout_.count());
  }
  return std::nullopt;
}

bool StatusRelay::is_a_bridge() const {
  int open = 0;
  for (size_t link = 0; link < links_.size(); ++link) open += is_open(link) ? 1 : 0;
  return open > 1;
}

void StatusRelay::arbitrate(AbortReason claim) {
  uint32_t none = 0;
  shared().claim.compare_exchange_strong(none, claim.pack());
  const Deadline deadline = Deadline::after(kArbitrationTime);
  for (try_poll(); !status_table_.abort_reason() && !deadline.passed(); try_poll()) {
    Deadline::after(2ms).sleep();
  }
}

void StatusRelay::announce_report() {
  shared().report_made = true;
  try_poll();
}

}  // namespace oneside
