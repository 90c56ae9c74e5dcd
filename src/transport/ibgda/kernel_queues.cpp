#include "transport/ibgda/kernel_queues.hpp"

#include "oneside/primitives/mlx5/send_queue.hpp"

namespace oneside::network {
namespace {

/// A queue that stands still is recorded after this, as a thread's own wait is.
constexpr std::chrono::milliseconds kLongStall{2};

size_t pooled_queues(int n_pes) { return std::min<size_t>(n_pes, NicTables::kMostPeers); }

}  // namespace

// The memory is pinned now, since the proxy cannot do that while kernels run.
KernelQueues::KernelQueues(Mlx5Domain& domain, const TransportConfig& config,
                           const KernelAccess& gpu, KernelTables& tables)
    : pool_(gpu.allocate_pinned((pooled_queues(config.n_pes) + 1) * sizeof(mlx5::QueueMemory))),
      awaited_(gpu.awaited),
      pairs_(domain, config,
             {reinterpret_cast<mlx5::QueueMemory*>(
                  round_up(address_of(pool_.get()), alignof(mlx5::QueueMemory))),
              pooled_queues(config.n_pes)},
             [this, &tables](QueuePairs::Connection& connection) {
               if (connection.owned) return;  // It only serves the peer's kernels.
               queues_.emplace(connection.pe, Watched{&connection});
               tables.add_peer(connection.pe, pairs_.first_state(connection));
             }) {}

void KernelQueues::connect(int pe) {
  if (!queues_.contains(pe) && (pairs_.has_pool_left() || pairs_.find(pe) != nullptr))
    pairs_.request(pe);
}

bool KernelQueues::is_connecting(int pe) const {
  const QueuePairs::Connection* const connection = pairs_.find(pe);
  return connection != nullptr && !connection->is_ready && pairs_.is_connecting();
}

void KernelQueues::look(Watched& queue) {
  mlx5::QueueMemory& memory = *queue.connection->memory;
  const uint32_t before = queue.seen.completed;
  // Entries that kernels have consumed may have been overwritten.
  if (const mlx5::Progress theirs = load(memory.progress);
      mlx5::has_reached(theirs.consumed, queue.seen.consumed)) {
    queue.seen = theirs;
  }
  while (memory.advance(queue.seen)) {
  }
  queue.posted = memory.posted_after(queue.seen);
  completed_slots_ += static_cast<int32_t>(queue.seen.completed - before);
}

std::optional<uint32_t> KernelQueues::end_of_outstanding(int pe) {
  const auto found = queues_.find(pe);
  if (found == queues_.end()) return std::nullopt;
  Watched& queue = found->second;
  look(queue);
  return queue.posted != queue.seen.completed ? std::optional(queue.posted) : std::nullopt;
}

bool KernelQueues::has_completed(int pe, uint32_t end) {
  return !end_of_outstanding(pe) || mlx5::has_reached(queues_.at(pe).seen.completed, end);
}

std::vector<int> KernelQueues::peers() const {
  std::vector<int> pes;
  pes.reserve(queues_.size());
  for (const auto& [pe, queue] : queues_) pes.push_back(pe);
  return pes;
}

bool KernelQueues::progress(Transport::Listener& listener) {
  const auto now = std::chrono::steady_clock::now();
  bool has_rung = false;
  bool is_stalled = false;
  for (auto& [pe, queue] : queues_) {
    look(queue);
    const Mlx5Domain::QueuePair& pair = queue.connection->pair;
    if (rings_ && std::exchange(queue.rung, queue.posted) != queue.posted) {
      mlx5::ring_doorbell(pair.doorbell, pair.verbs->qp_num, queue.posted);
      has_rung = true;
    }
    pairs_.check(*queue.connection, queue.seen);
    const uint32_t completed = queue.seen.completed;
    if (std::exchange(queue.moved_to, completed) != completed || queue.posted == completed)
      queue.moved_at = now;
    is_stalled = is_stalled || now - queue.moved_at >= kLongStall;
  }
  if (!is_stalled) wait_.reset();
  if (is_stalled && !wait_) wait_.emplace(awaited_);
  return pairs_.progress(listener) || has_rung;
}

}  // namespace oneside::network
