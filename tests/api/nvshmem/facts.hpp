#pragma once

#include "api/nvshmem/harness/call.hpp"

namespace oneside::testing {

/// The answers to every query that both the host and a kernel can make.
struct Facts {
  int pe, n_pes;
  int team_pe, team_size, last_member, invalid_pe;
  int major, minor;
  int vendor_major, vendor_minor, vendor_patch;
  void* on_next_pe;
  void* multicast;
  char name[NVSHMEM_MAX_NAME_LEN];

  ANYWHERE void ask(nvshmem_team_t team, void* symmetric) {
    pe = nvshmem_my_pe();
    n_pes = nvshmem_n_pes();
    team_pe = nvshmem_team_my_pe(team);
    team_size = nvshmem_team_n_pes(team);
    last_member = nvshmem_team_translate_pe(team, team_size - 1, NVSHMEM_TEAM_WORLD);
    invalid_pe = nvshmem_team_my_pe(NVSHMEM_TEAM_INVALID);
    nvshmem_info_get_version(&major, &minor);
    nvshmemx_vendor_get_version_info(&vendor_major, &vendor_minor, &vendor_patch);
    on_next_pe = nvshmem_ptr(symmetric, (pe + 1) % n_pes);
    multicast = nvshmemx_mc_ptr(team, symmetric);
    nvshmem_info_get_name(name);
  }
};

/// Launches a kernel that calls `facts->ask()`.
void ask_in_kernel(Facts* facts, nvshmem_team_t team, void* symmetric);

}  // namespace oneside::testing
