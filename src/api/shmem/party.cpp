#include "api/shmem/party.hpp"

#include <bit>

#include "collectives/on_cpu.hpp"
#include "diagnostics/wait_sampler.hpp"
#include "oneside/primitives/barrier.hpp"
#include "runtime/network.hpp"

namespace oneside::openshmem {
namespace {

static_assert(SHMEM_SYNC_VALUE == 0);

Members members_of_active_set(const Job& job, const Callers& set) {
  const int log_stride = set.size == 1 ? 0 : set.log_stride;
  if (set.start < 0 || set.size < 1 || log_stride < 0 || log_stride > 30 ||
      set.start + (int64_t{set.size - 1} << log_stride) >= job.n_pes()) {
    fail(Errc::invalid_argument,
         "PE_start {}, logPE_stride {} and PE_size {} do not pick PEs of a job of {}", set.start,
         set.log_stride, set.size, job.n_pes());
  }
  const int rank = (job.my_pe() - set.start) >> log_stride;
  const Members members{set.size, rank, set.start, 1 << log_stride, nullptr};
  if (members.step == 0) __builtin_unreachable();  // So there is no need of a list.
  if (rank < 0 || rank >= set.size || set.start + (rank << log_stride) != job.my_pe()) {
    fail(Errc::invalid_argument,
         "this PE is not in the active set of PE_start {}, logPE_stride {} and PE_size {}; only "
         "members may call",
         set.start, set.log_stride, set.size);
  }
  return members;
}

}  // namespace

Party::Party(Job& job, const char* call, const Callers& callers)
    : job_(job),
      call_(call),
      team_(number_of(callers.team)),
      members_(callers.is_active_set ? members_of_active_set(job, callers)
                                     : job.teams().members(team_)),
      sync_(callers.sync) {
  job.note_collective(call);
  if (!callers.is_active_set) return;
  shared_sync_ = job.locate(sync_, 2 * sizeof *sync_);
  if (members_.size == job.n_pes() && !runtime().concurrent) team_ = kWorldTeam;
  const int last = members_.start + (members_.size - 1) * members_.step;
  set_spans_islands_ = !job.is_mapped(members_.start) || !job.is_mapped(last);
}

void Party::copy(void* to, const void* from, size_t bytes) const {
  if (!network::is_far(to) && !network::is_far(from)) return copy_bytes(to, from, bytes);
  job_.engine().copy({call_}, to, from, bytes, Mode::blocking);
  has_far_puts_ = has_far_puts_ || network::is_far(to);
}

void Party::copy(const Strided& strided) const {
  if (!network::is_far(strided.to)) return transfer<FromLocal>(Thread{}, strided);
  job_.engine().copy({call_}, strided);
  has_far_puts_ = true;
}

char* Party::note_of(int member) const {
  if (team_ == kNoTeam) return at(shared_sync_, member) + sizeof *sync_;
  const SharedSegment& notes = runtime().notes;
  return at({notes.slot(job_.my_pe()), static_cast<int64_t>(notes.stride())}, member) +
         job_.teams().number_on(team_, member) * Runtime::kNoteBytes;
}

void Party::host_barrier(const Collective& purpose) const {
  if (std::exchange(has_far_puts_, false)) job_.engine().quiet({call_});
  if (team_ != kNoTeam) return job_.engine().collective({call_}, team_, purpose);
  set_spans_islands_ ? run_across_islands(purpose) : meet_in_sync(purpose);
}

void Party::run(const Collective& collective) const {
  host_barrier(collective);
  if (team_ != kNoTeam || set_spans_islands_ || !collective.moves_data()) return;
  do_share_on_cpu(members_, collective);
  meet_in_sync(collective);
}

// A set has no area for neighbours to meet in, so each member counts as an island.
void Party::run_across_islands(const Collective& collective) const {
  Network& network = *job_.network();
  network::TeamTopology topology(members_, [](int pe) { return pe; });
  topology.channel = address_of(network.proxy().far(0, shared_sync_.local).address());
  topology.other = awaiting_the_set();
  network.run(topology, collective);
}

WaitInfo Party::awaiting_the_set() const {
  return awaiting_other(job_, call_,
                        "the rest of the active set to make the same call with the same pSync");
}

// Each member marks its own word with the set and the purpose. The first member waits for all the
// marks, and then clears them, which lets the others go.
void Party::meet_in_sync(const Collective& purpose) const {
  static_assert(kMaxPes <= 1 << 10);
  const uint32_t set =
      members_.start | std::countr_zero<unsigned>(members_.step) << 10 | members_.size << 15;
  const uint64_t mark = Step{set, purpose}.arrival();
  const auto word = [&](int member) { return shared_sync_.at(members_.distance(member)); };
  const auto await = [&](int member, uint64_t wanted) {
    Backoff backoff;
    for (uint64_t seen; (seen = acquire_word(word(member), sizeof seen)) != wanted;) {
      // A mark of another set is for an earlier call that shares the pSync.
      if (members_.rank == 0 && seen >> 32 == mark >> 32) {
        fail(Errc::invalid_argument,
             "collectives differ in the active set: PE {} has other symmetric buffers, another "
             "count "
             "or root, or is in another call; pass the same on all members",
             members_.pe(member));
      }
      backoff.again(awaiting_the_set(), seen);
    }
  };
  if (members_.rank != 0) {
    store_word(shared_sync_.local, mark, sizeof mark);
    return await(members_.rank, SHMEM_SYNC_VALUE);
  }
  for (int member = 1; member < members_.size; ++member) await(member, mark);
  for (int member = 1; member < members_.size; ++member) {
    store_word(word(member), SHMEM_SYNC_VALUE, sizeof mark);
  }
}

}  // namespace oneside::openshmem
