#include "api/shmem/collectives.hpp"

#include <array>

#include "oneside/primitives/ll_collective.hpp"
#include "runtime/collectives.hpp"

namespace oneside::openshmem {
namespace {

template <class Body>
int among(const char* call, const Callers& callers, Body body) {
  if (!callers.is_active_set && callers.team == SHMEM_TEAM_INVALID) {
    return session.attempt(call, kFailed, [](Job&) -> int {
      fail(Errc::invalid_argument, "the team is SHMEM_TEAM_INVALID; only members may call");
    });
  }
  session.run(call, [&](Job& job) { body(job, Party(job, call, callers)); });
  return 0;
}

Job::Request request_for(CollectiveKind kind, const Buffers& buffers) {
  return {kind, buffers.dest, buffers.source, total_bytes(buffers.count, buffers.width)};
}

void broadcast_to_others(Job& job, const Party& party, Collective call) {
  const Members& members = party.members();
  const bool is_root = members.rank == call.root;
  std::array<char, 2048> discarded;
  // A small collective stores only to each member's own destination, so the root can swap its own.
  if (party.team() != kNoTeam && call.bytes <= discarded.size() &&
      fits_ll(call, members.size, job.teams().on_cpu(party.team()).inbox_packets)) {
    if (is_root) call.dest.local = discarded.data();
    return party.run(call);
  }
  // The root serves one member, and the rest read from that one all at once.
  const int relay = (call.root + 1) % members.size;
  char* const relayed = call.bytes != 0 ? party.at(call.dest, relay) : nullptr;
  const auto host_barrier = [&] { party.host_barrier(call.bytes, call.buffers, call.root); };
  host_barrier();
  if (members.size == 1 || call.bytes == 0) return;
  if (is_root) party.copy(relayed, call.source.local, call.bytes);
  host_barrier();
  if (members.size == 2) return;
  if (!is_root && members.rank != relay) party.copy(call.dest.local, relayed, call.bytes);
  host_barrier();
}

/// Whether any of the first `count` elements of the source shares a byte with any of the dest.
bool elements_overlap(const Job& job, const Strided& s, size_t count) {
  // A static variable has two addresses.
  const char* const shared = job.find(s.from, s.width).local;
  if (shared == nullptr) return false;
  const auto width = static_cast<int64_t>(s.width);
  const auto last = static_cast<int64_t>(count) - 1;
  // From the lowest element of each buffer on, in bytes from the dest's.
  const int64_t to_step = std::abs(s.to_stride) * width;
  const int64_t from_step = std::abs(s.from_stride) * width;
  const int64_t first = shared - job.locate(s.to, s.width).local +
                        (s.to_stride < 0 ? last * to_step : 0) -
                        (s.from_stride < 0 ? last * from_step : 0);
  if (first >= last * to_step + width || first + last * from_step + width <= 0) return false;
  for (int64_t i = 0; i <= last; ++i) {
    const int64_t end = first + i * from_step + width;
    if (end <= 0) continue;
    const int64_t nearest = std::min((end - 1) / to_step, last);
    if (nearest * to_step + width > end - width) return true;
  }
  return false;
}

}  // namespace

[[gnu::flatten]] int barrier(const char* call, const Callers& callers) noexcept {
  if (Job* const job = session.job();
      job != nullptr && callers.team == SHMEM_TEAM_WORLD && !needs_engine(*job)) {
    job->note_collective(call);
    barrier(Thread{}, job->teams().on_cpu(kWorldTeam),
            {.kind = CollectiveKind::barrier, .call = call});
    return 0;
  }
  return among(call, callers, [&](Job& job, const Party& party) {
    // Otherwise the meeting's own release is all that a mapped peer needs.
    if (needs_engine(job)) job.engine().quiet({call});
    party.host_barrier();
  });
}

int sync(const char* call, const Callers& callers) noexcept {
  return among(call, callers, [](Job&, const Party& party) { party.host_barrier(); });
}

int broadcast(const char* call, const Callers& callers, const Buffers& buffers, int root) noexcept {
  return among(call, callers, [&](Job& job, const Party& party) {
    Job::Request request = request_for(CollectiveKind::broadcast, buffers);
    request.root = root;
    if (party.members().rank == root) check_local(buffers.source, request.bytes);
    const Collective prepared = job.prepare(call, request, party.members().size);
    check_overlap(prepared, party.members());
    if (callers.is_active_set) return broadcast_to_others(job, party, prepared);
    party.run(prepared);
  });
}

int collect(const char* call, const Callers& callers, const Buffers& buffers) noexcept {
  return among(call, callers, [&](Job& job, const Party& party) {
    const Members& members = party.members();
    const size_t mine = total_bytes(buffers.count, buffers.width);
    Collective bootstrap{.kind = CollectiveKind::fcollect, .call = call};
    // If no member gives anything, the dest may be any address; 0 stands for all such.
    const Symmetric start = job.find(buffers.dest, 1);
    if (start.local != nullptr) bootstrap.buffers = digest_of(symmetric_place(job, start) + 1);
    char* const own_size = party.note_of(members.rank);
    check_local(buffers.source, mine);
    store_word(own_size, mine, sizeof mine);
    party.host_barrier(bootstrap);
    const auto given_by = [&](int first, int end) {
      size_t sum = 0;
      for (int member = first; member < end; ++member) {
        size_t theirs = 0;
        party.copy(&theirs, party.note_of(member), sizeof theirs);
        sum += theirs;
      }
      return sum;
    };
    if (mine != 0) {
      const size_t before = given_by(0, members.rank);
      const Symmetric dest = job.locate(buffers.dest, std::max(mine, before + mine));
      const uint64_t to = address_of(dest.local);
      const uint64_t from = address_of(job.find(buffers.source, mine).local);
      if (from != 0 && from != to + before && from + mine > to &&
          from < to + before + given_by(members.rank, members.size)) {
        fail_overlap(CollectiveKind::fcollect);
      }
      for (int place = 1; place <= members.size; ++place) {
        party.copy(party.at(dest, members.after(place)) + before, buffers.source, mine);
      }
    }
    party.host_barrier(bootstrap);
    store_word(own_size, 0, sizeof mine);
  });
}

int exchange(const char* call, const Callers& callers, const Buffers& buffers,
             CollectiveKind kind) noexcept {
  return among(call, callers, [&](Job& job, const Party& party) {
    check_local(buffers.source, buffers.count);
    const Collective prepared = job.prepare(call, request_for(kind, buffers), party.members().size);
    check_overlap(prepared, party.members());
    party.run(prepared);
  });
}

int alltoall_strided(const char* call, const Callers& callers, const Strided& strided) noexcept {
  return among(call, callers, [&](Job& job, const Party& party) {
    const Members& members = party.members();
    const size_t elements = total_bytes(strided.count, members.size);
    const auto block = static_cast<int64_t>(total_bytes(strided.count, strided.width));
    check_local(strided.from, elements);
    if (block == 0) return party.host_barrier();
    if (strided.to_stride == 0) {
      fail(Errc::invalid_argument,
           "the dest's elements overlap, since its stride is 0; give 1 or more");
    }
    job.remote_strided(strided.to, strided.to_stride, elements, strided.width, job.my_pe());
    if (elements_overlap(job, strided, elements)) fail_overlap(CollectiveKind::alltoall);
    const uint32_t buffers =
        digest_of(symmetric_place(job, job.locate(strided.to, strided.width)), strided.to_stride);
    party.host_barrier(block, buffers);
    for (int place = 1; place <= members.size; ++place) {
      const int member = members.after(place);
      void* const dest = job.remote_strided(strided.to, strided.to_stride, elements, strided.width,
                                            members.pe(member));
      Strided part = strided;
      part.to = static_cast<char*>(dest) + members.rank * block * strided.to_stride;
      part.from = static_cast<const char*>(strided.from) + member * block * strided.from_stride;
      party.copy(part);
    }
    party.host_barrier(block, buffers);
  });
}

int reduce(const char* call, const Callers& callers, const Buffers& buffers,
           Reduction reduction) noexcept {
  return among(call, callers, [&](Job& job, const Party& party) {
    Collective collective{.kind = CollectiveKind::allreduce,
                          .bytes = total_bytes(buffers.count, buffers.width),
                          .reduction = reduction,
                          .call = call};
    if (collective.bytes != 0) {
      collective.dest = job.locate(buffers.dest, collective.bytes);
      collective.source = job.find(buffers.source, collective.bytes);
      if (collective.source.local == nullptr) {
        collective.source = locate_readable(job, buffers.source, collective.bytes);
      }
      digest_buffers(job, collective);
      check_overlap(collective, party.members());
    }
    party.run(collective);
  });
}

}  // namespace oneside::openshmem
