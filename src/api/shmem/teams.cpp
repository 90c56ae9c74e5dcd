#include "api/shmem/teams.hpp"

#include <atomic>

namespace oneside::openshmem {
namespace {

/// Runs `body(job)` unless `team` is the invalid team, which the PEs that a split left out pass as
/// a matter of course. `result` is where the call puts its answer, and gets `none` first.
template <class Result, class Body>
int status_of(const char* call, int team, Result* result, Result none, Body body) {
  return session.attempt(call, kFailed, [&](Job& job) {
    if (result == nullptr) fail_null("the place for the result");
    *result = none;
    if (team == kNoTeam) return kFailed;
    job.teams().members(team);  // Names a team that is gone.
    body(job);
    return 0;
  });
}

void hand_over(Teams& teams, int team, const NewTeam& made) {
  *made.handle = handle_of(team);
  if (team != kNoTeam && made.config != nullptr && (made.mask & SHMEM_TEAM_NUM_CONTEXTS) != 0) {
    teams.set_contexts(team, made.config->num_contexts);
  }
}

}  // namespace

int split_strided(const char* call, shmem_team_t parent, int start, int stride, int size,
                  const NewTeam& made) noexcept {
  return status_of(call, number_of(parent), made.handle, SHMEM_TEAM_INVALID, [&](Job& job) {
    Teams& teams = job.teams();
    hand_over(teams, teams.split_strided(call, number_of(parent), start, stride, size), made);
  });
}

int split_2d(const char* call, shmem_team_t parent, int row_length, const NewTeam& row,
             const NewTeam& column) noexcept {
  if (column.handle != nullptr) *column.handle = SHMEM_TEAM_INVALID;
  return status_of(call, number_of(parent), row.handle, SHMEM_TEAM_INVALID, [&](Job& job) {
    if (column.handle == nullptr) fail_null("the place for the result");
    const Teams::Grid grid = job.teams().split_2d(call, number_of(parent), row_length);
    hand_over(job.teams(), grid.row, row);
    hand_over(job.teams(), grid.column, column);
  });
}

void destroy_team(const char* call, shmem_team_t team) noexcept {
  if (team == SHMEM_TEAM_INVALID) return;
  session.run(call, [&](Job& job) {
    job.engine().quiet({call});  // The team's contexts end with it.
    job.teams().destroy(number_of(team));
  });
}

Members members_or_none(const char* call, shmem_team_t team) noexcept {
  return session.run(call, [&](Job& job) { return job.teams().members_or_none(number_of(team)); });
}

int translate(const char* call, shmem_team_t from, int rank, shmem_team_t to) noexcept {
  return members_or_none(call, from).translate(rank, members_or_none(call, to));
}

int get_config(const char* call, shmem_team_t team, long mask,
               shmem_team_config_t* config) noexcept {
  return session.attempt(call, kFailed, [&](Job& job) {
    if (!job.teams().exists(number_of(team))) return kFailed;
    if ((mask & SHMEM_TEAM_NUM_CONTEXTS) == 0) return 0;
    if (config == nullptr) fail_null("the configuration");
    config->num_contexts = job.teams().contexts(number_of(team));
    return 0;
  });
}

int create_context(const char* call, shmem_team_t team, long options, shmem_ctx_t* ctx) noexcept {
  static std::atomic<uint64_t> made = 0;
  return status_of(call, number_of(team), ctx, SHMEM_CTX_INVALID, [&](Job&) {
    if ((options & ~(SHMEM_CTX_SERIALIZED | SHMEM_CTX_PRIVATE | SHMEM_CTX_NOSTORE)) != 0) {
      fail(Errc::invalid_argument, "the options are {}; combine only the SHMEM_CTX_* options",
           options);
    }
    *ctx = reinterpret_cast<shmem_ctx_t>(++made << kTeamBits | address_of(team));
  });
}

int get_team(const char* call, shmem_ctx_t ctx, shmem_team_t* team) noexcept {
  return status_of(call, team_of(ctx), team, SHMEM_TEAM_INVALID,
                   [&](Job&) { *team = handle_of(team_of(ctx)); });
}

}  // namespace oneside::openshmem
