#pragma once

#include <exception>
#include <memory>
#include <string_view>

// The end of a job is the end of its processes, and so of any other job that they are in. However
// many PEs and threads find a cause, one of them says it and all exit with its status.

namespace oneside {

class Job;
struct Membership;

/// Says "PE n: call: what" and ends the job. `job` is null outside one.
[[noreturn]] void end_for_error(const Job* job, const char* call, const std::exception& error);

/// Ends every PE with `status`.
[[noreturn]] void global_exit(const Job* job, const char* call, int status);

/// Ends every PE with `status`, and says `cause` unless another cause came first. With no `cause`
/// it is left to `oneside run` to say.
[[noreturn]] void end_job(std::string_view cause, int status = 1);

/// Ends the job because `pe` has gone from it.
[[noreturn]] void end_for_loss(const Membership& membership, int pe);

/// For a PE that is exiting, and that others still need: passes news on, and ends the job if a
/// neighbouring node has failed, which only this one can see.
void keep_watch_for_other_nodes(Membership& job);

/// Ends this process alone, at the launcher's wish: the others may have signal handlers to finish.
[[noreturn]] void obey_launcher();

/// The jobs that those functions end. Both block for ever once the process is ending.
void add_to_ending(std::shared_ptr<Membership> membership);
void remove_from_ending(const Membership& membership);

/// Has exit() finish this process's kernels, or stop them after a failure, before the CUDA runtime
/// goes, if that is in use now.
void guard_gpu_at_exit();

}  // namespace oneside
