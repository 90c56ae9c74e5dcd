#include "collectives/hierarchical.hpp"

#include "platform/error.hpp"

namespace oneside::network {

WaitInfo HierarchicalCollective::awaited() const {
  return Step{load(topology.area->steps_taken), call}.awaited(topology.area);
}

HierarchicalCollective::Buffers HierarchicalCollective::on_neighbours(
    Symmetric buffer, size_t offset, const std::function<bool(int)>& skip) const {
  Buffers places;
  for (const int member : topology.neighbours()) {
    if (!skip || !skip(member)) places.push_back(buffer.at(topology.distances[member]) + offset);
  }
  return places;
}

std::shared_ptr<char> HierarchicalCollective::scratch() {
  std::shared_ptr<char> buffer;
  poll_until([&](uint64_t&) { return (buffer = owner_.scratch().try_acquire()) != nullptr; },
             [&] { return awaited(); });
  return buffer;
}

void HierarchicalCollective::reduce(const Buffers& to, Buffers from, size_t bytes) {
  if (bytes == 0 || to.empty() || (from.size() == 1 && from == to)) return;
  const auto sources = static_cast<unsigned>(from.size());
  from.insert(from.end(), to.begin(), to.end());
  steps.run(bytes, sources, to.size(), from);
}

Bytes HierarchicalCollective::read(const Buffers& from, size_t bytes) {
  const std::shared_ptr<char> buffer = scratch();
  reduce({buffer.get()}, from, bytes);
  return {buffer.get(), buffer.get() + bytes};
}

void HierarchicalCollective::write(const Buffers& to, const Bytes& bytes) {
  const std::shared_ptr<char> buffer = scratch();
  std::ranges::copy(bytes, buffer.get());
  reduce(to, {buffer.get()}, bytes.size());
}

Bytes HierarchicalCollective::reduce(std::vector<Bytes> parts, const Buffers& to) {
  const size_t bytes = parts[0].size();
  const size_t pitch = round_up(bytes, 16);
  const size_t most = std::min<size_t>(Collectives::kScratchBytes / pitch, kFanOut);
  const std::shared_ptr<char> buffer = scratch();
  Buffers waiting;
  for (Bytes& part : parts) {
    part.resize(bytes);
    std::ranges::copy(part, waiting.emplace_back(buffer.get() + waiting.size() * pitch));
    if (waiting.size() < most || &part == &parts.back()) continue;
    reduce({buffer.get()}, waiting, bytes);
    waiting.resize(1);
  }
  reduce(to.empty() ? Buffers{buffer.get()} : to, waiting, bytes);
  return {buffer.get(), buffer.get() + (to.empty() ? bytes : 0)};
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
  if (topology.island_rank == 0)
    combine({}, [](const std::vector<Bytes>&, bool) { return Bytes{}; });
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

void HierarchicalCollective::put(int member, size_t offset, char* from, size_t bytes) {
  const auto start = [&](size_t at, Payload payload, const Done& done) {
    submit(Proxy::FlushPolicy::batch, [&](Operations& operations) {
      operations.put(remote(member, offset + at), std::move(payload), done);
    });
  };
  if (!steps.is_on_gpu() || owner_.proxy().is_symmetric(from))
    return start(0, {{from, steps.is_on_gpu()}, bytes}, outgoing_.done());
  // Only the GPU's threads can read it.
  for (size_t at = 0; at < bytes; at += Collectives::kScratchBytes) {
    const size_t now = std::min(Collectives::kScratchBytes, bytes - at);
    const std::shared_ptr<char> buffer = scratch();
    reduce({buffer.get()}, {from + at}, now);
    start(at, {Location::on_host(buffer.get()), now},
          when_done([buffer, done = outgoing_.done()] {}));
  }
}

void HierarchicalCollective::get(char* to, int member, size_t offset, size_t bytes,
                                 const Done& done) {
  submit(Proxy::FlushPolicy::now, [&](Operations& operations) {
    operations.get(Location::on_host(to), remote(member, offset), bytes, done);
  });
}

Bytes HierarchicalCollective::combine(Bytes mine, const Merge& merge, int span) {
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
  std::vector<Bytes> parts;
  for (int island = first; island < end; island += span) parts.push_back(from(island));
  Bytes total = merge(std::move(parts), last_round && span == 1);
  if (last_round) return total;
  total = combine(std::move(total), merge, span * kFanOut);
  to_group(total);
  return total;
}

}  // namespace oneside::network
