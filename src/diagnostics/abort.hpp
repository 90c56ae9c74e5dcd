#pragma once

#include <exception>
#include <memory>
#include <string_view>

// Aborting a job ends its processes, and so any other job that they are in. However many PEs and
// threads find a cause, one of them says it and all exit with its status.

namespace oneside {

class JobView;
struct Membership;

/// Prints "PE n: call: what" and aborts the job. `job` is null outside one.
[[noreturn]] void abort_on_error(const JobView* job, const char* call, const std::exception& error);

/// Ends every PE with `status`.
[[noreturn]] void global_exit(const JobView* job, const char* call, int status);

/// Ends every PE with `status`, and says `cause` unless another cause came first. With no `cause`
/// it is left to `oneside run` to say.
[[noreturn]] void abort_job(std::string_view cause, int status = 1);

/// Aborts the job because `pe` has gone from it.
[[noreturn]] void abort_on_lost_pe(const Membership& membership, int pe);

/// For a PE that is exiting, and that others still need: relays status messages, and aborts the job
/// if a neighbouring node has failed, which only this one can see.
void monitor_other_nodes(Membership& job);

/// Ends this process alone, at the launcher's request: the others may have signal handlers to
/// finish.
[[noreturn]] void exit_on_launcher_request();

/// The jobs that those functions abort. Both block for ever once the process is aborting.
void register_for_abort(std::shared_ptr<Membership> membership);
void deregister_for_abort(const Membership& membership);

/// Has exit() finish this process's kernels, or stop them after a failure, before the CUDA runtime
/// goes, if that is in use now.
void guard_gpu_at_exit();

}  // namespace oneside
