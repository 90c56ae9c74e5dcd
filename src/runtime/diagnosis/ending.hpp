#pragma once

#include <exception>

namespace oneside {

class Job;

/// Says "PE n: call: what" and ends the job. `job` is null outside one.
[[noreturn]] void end_for_error(const Job* job, const char* call, const std::exception& error);

/// Ends every PE with `status`.
[[noreturn]] void global_exit(const Job* job, const char* call, int status);

}  // namespace oneside
