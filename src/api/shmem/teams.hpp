#pragma once

#include "api/shmem/runtime.hpp"

// OpenSHMEM's teams and contexts. Those that return int return a status, but for translate().

namespace oneside::openshmem {

/// What the program asks of a team, and where it wants the handle.
struct NewTeam {
  const shmem_team_config_t* config;
  long mask;
  shmem_team_t* handle;
};

int split_strided(const char* call, shmem_team_t parent, int start, int stride, int size,
                  const NewTeam& made) noexcept;
int split_2d(const char* call, shmem_team_t parent, int row_length, const NewTeam& row,
             const NewTeam& column) noexcept;
void destroy_team(const char* call, shmem_team_t team) noexcept;

Members members_or_none(const char* call, shmem_team_t team) noexcept;
int translate(const char* call, shmem_team_t from, int rank, shmem_team_t to) noexcept;
int get_config(const char* call, shmem_team_t team, long mask,
               shmem_team_config_t* config) noexcept;

int create_context(const char* call, shmem_team_t team, long options, shmem_ctx_t* ctx) noexcept;
int get_team(const char* call, shmem_ctx_t ctx, shmem_team_t* team) noexcept;

}  // namespace oneside::openshmem
