#include "collectives/from_puts.hpp"

#include <array>
#include <numeric>

#include "collectives/overlap.hpp"

namespace oneside {

void broadcast_to_others(Communicator& team, Collective call, void* dest) {
  const Members& members = team.members();
  const bool is_root = members.rank == call.root;
  if (std::array<char, 2048> discarded; call.bytes <= discarded.size() && team.runs_as_ll(call)) {
    if (is_root) call.dest.local = discarded.data();
    return team.run(call);
  }
  // The root serves one member, and the rest read from that one all at once.
  const int relay = (call.root + 1) % members.size;
  const auto barrier = [&] { team.barrier(call.bytes, call.buffers, call.root); };
  barrier();
  if (members.size == 1 || call.bytes == 0) return;
  if (is_root) team.put(relay, dest, call.source.local, call.bytes);
  barrier();
  if (members.size == 2) return;
  if (!is_root && members.rank != relay) team.get(relay, dest, dest, call.bytes);
  barrier();
}

void collect(Communicator& team, void* dest, const void* source, size_t bytes, uint32_t buffers) {
  const Members& members = team.members();
  const std::vector<uint64_t> sizes = team.allgather(bytes, buffers);
  if (bytes != 0) {
    const uint64_t before = std::reduce(sizes.begin(), sizes.begin() + members.rank);
    const uint64_t to = address_of(dest);
    const uint64_t from = address_of(source);
    if (from != to + before && from + bytes > to &&
        from < to + std::reduce(sizes.begin(), sizes.end())) {
      fail_overlap(CollectiveKind::fcollect);
    }
    for (int place = 1; place <= members.size; ++place)
      team.put(members.after(place), static_cast<char*>(dest) + before, source, bytes);
  }
  team.barrier(0, buffers);
}

void alltoall_strided(Communicator& team, const Strided& strided, uint32_t buffers) {
  const Members& members = team.members();
  const auto block = static_cast<int64_t>(strided.count * strided.width);
  team.barrier(block, buffers);
  for (int place = 1; place <= members.size; ++place) {
    const int member = members.after(place);
    Strided part = strided;
    part.to = static_cast<char*>(strided.to) + members.rank * block * strided.to_stride;
    part.from = static_cast<const char*>(strided.from) + member * block * strided.from_stride;
    team.put_strided(member, part);
  }
  team.barrier(block, buffers);
}

}  // namespace oneside
