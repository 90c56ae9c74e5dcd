#pragma once

#include "diagnostics/membership.hpp"

// What a PE owes its job when it exits with status 0 and has not finalized: its operations must
// arrive, and where its memory would go with its process, it must stay until no peer can need that.

namespace oneside {

using Memberships = std::span<const std::shared_ptr<Membership>>;

/// For the jobs with a GPU, while CUDA is still there. Exit handlers that run later may yet call
/// collectives, so this stays only until the peers exit too, or wait for this PE in one.
void complete_gpu_jobs(Memberships jobs);

/// For the other jobs, after every exit handler.
void complete_host_jobs(Memberships jobs);

}  // namespace oneside
