#include "transport/ibgda/host_atomics.hpp"

#include "oneside/primitives/mlx5/send_queue.hpp"

namespace oneside::network {

HostAtomics::HostAtomics(Mlx5Domain& domain, const TransportConfig& config)
    : pairs_(domain, config, {}, [this](QueuePairs::Connection& connection) {
        queues_.emplace(connection.pe, Queue{pairs_.first_state(connection), &connection});
      }) {}

bool HostAtomics::can_post(int pe) {
  if (!queues_.contains(pe)) pairs_.request(pe);
  const auto found = queues_.find(pe);
  // Each takes two slots at most.
  return found != queues_.end() && found->second.posted.size() < mlx5::SendQueue::kRoom / 2;
}

void HostAtomics::post(int pe, const Atomic& atomic, mlx5::Buffer word, Done done,
                       uint64_t* result) {
  Queue& queue = queues_.at(pe);
  const mlx5::SendQueue sends{&queue.state, 0, queue.connection->pair.doorbell};
  const uint32_t slots = mlx5::Shape::of(atomic).slots();
  const uint32_t end = sends.take(slots, false);
  sends.put(end - slots, 1,
            mlx5::remote_segment({queue.state.remote_base + word.address, word.key}));
  sends.put_on_word(atomic, end, slots, true);
  sends.publish(end, slots);
  sends.ring();
  if (queue.posted.empty()) busy_.push_back(&queue);
  queue.posted.push_back({end, atomic, std::move(done), result});
}

bool HostAtomics::is_busy(int pe) const {
  const auto found = queues_.find(pe);
  return found != queues_.end() && !found->second.posted.empty();
}

bool HostAtomics::collect(Queue& queue) {
  const mlx5::SendQueue sends{&queue.state, 0, nullptr};
  bool worked = false;
  while (sends.poll()) worked = true;
  pairs_.check(*queue.connection, queue.state.progress);
  for (; !queue.posted.empty(); queue.posted.pop_front()) {
    const Posted& first = queue.posted.front();
    if (!mlx5::has_reached(queue.state.progress.completed, first.end)) break;
    if (first.result != nullptr)
      *first.result = mlx5::result_of(first.atomic, sends.answer(first.end), big_endian_widths_);
  }
  return worked;
}

bool HostAtomics::progress(Transport::Listener& listener) {
  bool worked = false;
  std::erase_if(busy_, [&](Queue* queue) {
    worked = collect(*queue) || worked;
    return queue->posted.empty();
  });
  return pairs_.progress(listener) || worked;
}

void HostAtomics::close() {
  for (Queue* const queue : std::exchange(busy_, {})) queue->posted.clear();
}

}  // namespace oneside::network
