#include "transport/ibgda/queue_pairs.hpp"

namespace oneside::network {

QueuePairs::QueuePairs(Mlx5Domain& domain, const TransportConfig& config,
                       std::span<mlx5::QueueMemory> pool, std::function<void(Connection&)> on_ready)
    : domain_(domain),
      pool_(pool),
      on_ready_(std::move(on_ready)),
      connector_(domain.port(), config, *this) {}

const QueuePairs::Connection* QueuePairs::find(int pe) const {
  const auto found = connections_.find(pe);
  return found != connections_.end() ? &found->second : nullptr;
}

ibv_qp* QueuePairs::make_queue_pair(int pe) {
  Connection made{pe, nullptr, pool_.data(), {}};
  if (pool_.empty()) {
    made.owned = std::make_unique<mlx5::QueueMemory>();
    made.memory = made.owned.get();
  } else {
    pool_ = pool_.subspan(1);
  }
  made.pair = domain_.create(*made.memory);
  return connections_.emplace(pe, std::move(made)).first->second.pair.verbs.get();
}

void QueuePairs::connected(int pe) {
  Connection& connection = connections_.at(pe);
  on_ready_(connection);
  connection.is_ready = true;
}

mlx5::QueueState QueuePairs::first_state(const Connection& connection) const {
  mlx5::QueueState state{};
  state.memory = connection.memory;
  state.remote_base = address_of_(connection.pe).heap;
  state.results_key = connection.pair.results->local_key();
  state.queue_pair = connection.pair.verbs->qp_num;
  return state;
}

void QueuePairs::check(Connection& connection, mlx5::Progress seen) {
  const mlx5::QueueMemory::Completion* const failure = connection.memory->failure_after(seen);
  if (failure != nullptr && !std::exchange(connection.has_failed, true))
    failures_.emplace_back(connection.pe, domain_.explain(*failure));
}

bool QueuePairs::progress(Transport::Listener& listener) {
  const bool worked = connector_.progress();
  for (const auto& [pe, why] : std::exchange(failures_, {})) listener.lost(pe, why);
  return worked;
}

}  // namespace oneside::network
