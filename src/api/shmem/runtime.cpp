#include "api/shmem/runtime.hpp"

#include <algorithm>

namespace oneside::openshmem {

constinit Session session("shmem_init");

Runtime::Runtime(Job& job, int requested_thread_level, bool had_threads)
    : thread_level(std::clamp(requested_thread_level, SHMEM_THREAD_SINGLE, SHMEM_THREAD_MULTIPLE)),
      active_sets(job, job.bootstrap().most(thread_level) == SHMEM_THREAD_MULTIPLE),
      statics(job.bootstrap(), had_threads) {
  job.share_statics(statics);
}

int ContextCall::resolve_in_team(const Job& job, int team, int pe) {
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

}  // namespace oneside::openshmem
