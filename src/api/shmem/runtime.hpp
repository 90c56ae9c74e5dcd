#pragma once

#include "api/session.hpp"
#include "heap/static_segment.hpp"
#include "oneside/shmem/constants.h"

// What all of OpenSHMEM's calls share.

namespace oneside::openshmem {

[[gnu::visibility("hidden")]] extern constinit Session session;

/// What an OpenSHMEM job has beyond its Job.
struct Runtime {
  static constexpr size_t kNoteBytes = 64;

  /// Collective. `had_threads` is as for StaticVariables.
  Runtime(Job& job, int requested_thread_level, bool had_threads);

  int thread_level;
  /// Whether threads of some PE may be in collectives at the same time.
  bool concurrent;
  /// A symmetric word for each team, kNoteBytes apart.
  SharedSegment notes;
  StaticVariables statics;
};

/// Only inside a job.
const Runtime& runtime();

/// The status of a call that has failed.
inline constexpr int kFailed = -1;

// A team's handle is its number plus one. A context has no state of its own: its
// handle is its team's, with a serial number above kTeamBits.

inline constexpr int kTeamBits = 16;

inline int number_of(shmem_team_t team) { return static_cast<int>(address_of(team) - 1); }
inline shmem_team_t handle_of(int team) {
  return reinterpret_cast<shmem_team_t>(intptr_t{team} + 1);
}
inline int team_of(shmem_ctx_t ctx) {
  return static_cast<int>(address_of(ctx) % (1U << kTeamBits)) - 1;
}

/// A call that goes through a context.
struct Via {
  const char* call;
  shmem_ctx_t ctx;

  /// The job's number for the PE that is `pe` in the context's team.
  int resolve(const Job& job, int pe) const {
    return team_of(ctx) == kWorldTeam ? pe : resolve_in_team(job, team_of(ctx), pe);
  }

 private:
  static int resolve_in_team(const Job& job, int team, int pe);
};

/// Whether operations go through the job's engine, which then checks and delays them.
inline bool checking(const Job& job) { return __builtin_expect(job.settings().check, false); }

/// Whether ordering takes more than the processor's own fences.
inline bool needs_engine(const Job& job) {
  return __builtin_expect(checking(job) || job.mapped_count() != job.n_pes(), false);
}

/// As Job::locate, but a constant of the program will do too. One that is the same on all PEs
/// has a stride of 0.
Symmetric locate_readable(const Job& job, const void* address, size_t bytes);

[[noreturn]] void fail_null(const char* what);

inline void check_local(const void* buffer, size_t bytes) {
  if (buffer == nullptr && bytes != 0) fail_null("the local buffer");
}

}  // namespace oneside::openshmem
