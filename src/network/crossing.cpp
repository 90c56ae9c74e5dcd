#include "network/crossing.hpp"

#include "platform/error.hpp"

namespace oneside::network {

Location Crossing::at(Symmetric buffer, int member) const {
  return {buffer.at(roster.members.distance(member)), owner_.proxy().locate(buffer.local).on_gpu};
}

WaitInfo Crossing::awaited() const {
  if (roster.area == nullptr) return roster.other;
  return Step{load(roster.area->steps_taken), call}.awaited(roster.area);
}

Bytes Crossing::read(Location from, size_t bytes) {
  Bytes result(bytes);
  copy_locally([&](Mover& mover) { mover.copy(Location::on_host(result.data()), from, bytes); });
  return result;
}

void Crossing::write_to_neighbours(size_t offset, const Bytes& bytes) {
  copy_locally([&](Mover& mover) {
    for (const int member : roster.neighbours()) {
      mover.copy(dest(member) + offset, Location::on_host(bytes.data()), bytes.size());
    }
  });
}

void Crossing::meet_neighbours() {
  if (roster.area == nullptr) return;
  const Team neighbours(roster.area, roster.stride);
  dissemination_barrier(Thread{}, neighbours, {neighbours.next_step + barriers_++, call});
}

void Crossing::finish() {
  outgoing_.wait(awaited());
  if (TeamArea* const area = roster.area) store(area->steps_taken, area->steps_taken + barriers_);
}

void Crossing::meet_all() {
  meet_neighbours();
  if (roster.my_place == 0) combine({}, [](Bytes&, const Bytes&) {});
  meet_neighbours();
}

void Crossing::send(int member, Bytes bytes) {
  owner_.proxy().submit([&](Requests& requests) {
    requests.note(roster.members.pe(member), roster.channel_of(member), subject(), std::move(bytes),
                  outgoing_.done());
  });
}

Bytes Crossing::receive(int member, std::optional<size_t> size) {
  std::optional<Mailbox::Note> note;
  poll_until(
      [&](uint64_t&) {
        note = owner_.proxy().mailbox().take(roster.members.pe(member), roster.channel);
        return note.has_value();
      },
      [&] { return awaited(); });
  if (!note || note->subject != subject() ||
      note->bytes.size() != size.value_or(note->bytes.size())) {
    fail_mismatch(member, note ? note->subject : 0);
  }
  return std::move(note->bytes);
}

void Crossing::fail_mismatch(int member, uint64_t their_subject) const {
  // The watchdog can say how the calls differ, once they have been seen waiting for long enough.
  // It knows only teams.
  const auto limit =
      std::chrono::steady_clock::now() + std::chrono::seconds(roster.area != nullptr ? 3 : 0);
  for (Backoff backoff; std::chrono::steady_clock::now() < limit;) backoff.again(awaited(), 0);
  const bool only_buffers = their_subject != subject() && (their_subject ^ subject()) << 32 == 0;
  const Error error(
      Errc::invalid_argument,
      fmt::format("mismatched collectives: PE {} is not in this {} with the same {} on all members",
                  roster.members.pe(member), call.call,
                  only_buffers ? "symmetric buffers; pass the same part of the same object"
                               : "arguments; make the same calls in the same order"));
  owner_.proxy().report(error);
  throw Error(error);
}

void Crossing::put(int member, size_t offset, Location from, size_t bytes) {
  if (bytes == 0) return;
  const Far to = owner_.proxy().far(roster.members.pe(member), call.dest.local + offset);
  owner_.proxy().submit(
      [&](Requests& requests) {
        requests.put(to, {from, bytes}, outgoing_.done());
      },
      Proxy::Haste::soon);
}

Bytes Crossing::combine(Bytes mine, const Merge& merge, int span) {
  constexpr int kFanOut = 8;
  // The islands at multiples of `span` take part, in groups; in the last round there is one group.
  const int first = roster.my_island - roster.my_island % (span * kFanOut);
  const int end = std::min(first + span * kFanOut, island_count());
  const bool last_round = span * kFanOut >= island_count();
  const auto to_group = [&](const Bytes& bytes) {
    for (int island = first; island < end; island += span) {
      if (island != roster.my_island) send(member_of(island, roster.my_place), bytes);
    }
  };
  const auto from = [&](int island) {
    return island == roster.my_island ? mine
                                      : receive(member_of(island, roster.my_place), std::nullopt);
  };
  if (last_round) {
    to_group(mine);
  } else if (roster.my_island != first) {
    send(member_of(first, roster.my_place), mine);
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
