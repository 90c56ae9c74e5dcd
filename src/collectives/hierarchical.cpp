#include "collectives/hierarchical.hpp"

#include "platform/error.hpp"

namespace oneside::network {

Location HierarchicalCollective::at(Symmetric buffer, int member) const {
  return {buffer.at(topology.distances[member]), owner_.proxy().locate(buffer.local).on_gpu};
}

WaitInfo HierarchicalCollective::awaited() const {
  return Step{load(topology.area->steps_taken), call}.awaited(topology.area);
}

Bytes HierarchicalCollective::read(Location from, size_t bytes) {
  Bytes result(bytes);
  copy_locally([&](LocalMemoryOps& memory_ops) {
    memory_ops.copy(Location::on_host(result.data()), from, bytes);
  });
  return result;
}

void HierarchicalCollective::write_to_neighbours(size_t offset, const Bytes& bytes) {
  copy_locally([&](LocalMemoryOps& memory_ops) {
    for (const int member : topology.neighbours()) {
      memory_ops.copy(dest(member) + offset, Location::on_host(bytes.data()), bytes.size());
    }
  });
}

void HierarchicalCollective::island_barrier() {
  const Team neighbours(topology.area, topology.stride);
  dissemination_barrier(Thread{}, neighbours, {neighbours.next_step + barriers_++, call});
}

void HierarchicalCollective::finish() {
  outgoing_.wait(awaited());
  store(topology.area->steps_taken, topology.area->steps_taken + barriers_);
}

void HierarchicalCollective::barrier() {
  island_barrier();
  if (topology.island_rank == 0) combine({}, [](Bytes&, const Bytes&) {});
  island_barrier();
}

void HierarchicalCollective::send(int member, Bytes bytes) {
  submit(Proxy::FlushPolicy::now, [&](Operations& operations) {
    operations.send(topology.members.pe(member),
                    {topology.tag_of(member), subject(), std::move(bytes)}, outgoing_.done());
  });
}

Bytes HierarchicalCollective::receive(int member, std::optional<size_t> size) {
  std::optional<Message> message;
  poll_until(
      [&](uint64_t&) {
        message = owner_.proxy().mailbox().take(topology.members.pe(member), topology.tag);
        return message.has_value();
      },
      [&] { return awaited(); });
  if (!message || message->subject != subject() ||
      message->bytes.size() != size.value_or(message->bytes.size())) {
    fail_mismatch(member, message ? message->subject : 0);
  }
  return std::move(message->bytes);
}

void HierarchicalCollective::fail_mismatch(int member, uint64_t their_subject) const {
  // The watchdog can say how the calls differ, once they have been seen waiting for long enough.
  const auto limit = std::chrono::steady_clock::now() + std::chrono::seconds(3);
  for (Backoff backoff; std::chrono::steady_clock::now() < limit;) backoff.again(awaited(), 0);
  const bool only_buffers = their_subject != subject() && (their_subject ^ subject()) << 32 == 0;
  const Error error(
      Errc::invalid_argument,
      fmt::format("mismatched collectives: PE {} is not in this {} with the same {} on all members",
                  topology.members.pe(member), call.call,
                  only_buffers ? "symmetric buffers; pass the same part of the same object"
                               : "arguments; make the same calls in the same order"));
  owner_.proxy().report(error);
  throw Error(error);
}

void HierarchicalCollective::put(int member, size_t offset, Location from, size_t bytes) {
  if (bytes == 0) return;
  const RemoteAddress to =
      owner_.proxy().remote(topology.members.pe(member), call.dest.local + offset);
  submit(Proxy::FlushPolicy::batch, [&](Operations& operations) {
    operations.put(to, {from, bytes}, outgoing_.done());
  });
}

Bytes HierarchicalCollective::combine(Bytes mine, const Merge& merge, int span) {
  constexpr int kFanOut = 8;
  // The islands at multiples of `span` take part, in groups; in the last round there is one group.
  const int first = topology.my_island - topology.my_island % (span * kFanOut);
  const int end = std::min(first + span * kFanOut, island_count());
  const bool last_round = span * kFanOut >= island_count();
  const auto to_group = [&](const Bytes& bytes) {
    for (int island = first; island < end; island += span) {
      if (island != topology.my_island) send(member_of(island, topology.island_rank), bytes);
    }
  };
  const auto from = [&](int island) {
    return island == topology.my_island
               ? mine
               : receive(member_of(island, topology.island_rank), std::nullopt);
  };
  if (last_round) {
    to_group(mine);
  } else if (topology.my_island != first) {
    send(member_of(first, topology.island_rank), mine);
    return from(first);
  }
  Bytes total = from(first);
  for (int island = first + span; island < end; island += span) merge(total, from(island));
  if (last_round) return total;
  total = combine(std::move(total), merge, span * kFanOut);
  to_group(total);
  return total;
}

}  // namespace oneside::network
