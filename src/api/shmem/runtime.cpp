#include "api/shmem/runtime.hpp"

#include <algorithm>

namespace oneside::openshmem {

constinit Session session("shmem_init");

Runtime::Runtime(Job& job, int requested_thread_level, bool had_threads)
    : thread_level(std::clamp(requested_thread_level, SHMEM_THREAD_SINGLE, SHMEM_THREAD_MULTIPLE)),
      concurrent(std::ranges::max(job.bootstrap().allgather(thread_level)) ==
                 SHMEM_THREAD_MULTIPLE),
      notes(job.bootstrap(), "oneside-notes", job.teams().capacity() * kNoteBytes),
      statics(job.bootstrap(), had_threads) {
  const SharedSegment& shared = statics.segment();
  job.set_static_segment({statics.begin(),
                          statics.bytes(),
                          {shared.slot(job.my_pe()), static_cast<int64_t>(shared.stride())}});
  job.share(network::Segment::statics, shared.slot(job.my_pe()),
            statics.bytes() != 0 ? shared.stride() : 0);
  job.share(network::Segment::notes, notes.slot(job.my_pe()), notes.stride());
}

int Via::resolve_in_team(const Job& job, int team, int pe) {
  if (team == kNoTeam) {
    fail(Errc::invalid_argument,
         "the context is SHMEM_CTX_INVALID; check the status of the call that made it");
  }
  if (!job.teams().exists(team)) {
    fail(Errc::invalid_argument, "the context's team has been destroyed; use another context");
  }
  const Members members = job.teams().members(team);
  if (pe < 0 || pe >= members.size) {
    fail(Errc::invalid_argument, "there is no PE {}; the context's team has PEs 0 to {}", pe,
         members.size - 1);
  }
  return members.pe(pe);
}

Symmetric locate_readable(const Job& job, const void* address, size_t bytes) {
  const StaticVariables& statics = runtime().statics;
  if (!statics.is_constant(address, bytes)) return job.locate(address, bytes);
  if (char* const copy = statics.copy_of_constant(address))
    return {copy, job.static_segment().shared.stride};
  return {const_cast<char*>(static_cast<const char*>(address)), 0};
}

void fail_null(const char* what) {
  fail(Errc::invalid_argument, "{} is NULL; pass its address", what);
}

}  // namespace oneside::openshmem
