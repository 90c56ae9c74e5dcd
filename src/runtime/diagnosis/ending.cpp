#include "runtime/diagnosis/ending.hpp"

#include <fmt/core.h>

#include <cstdio>
#include <cstdlib>

#include "platform/log.hpp"
#include "runtime/job.hpp"

namespace oneside {

void end_for_error(const Job* job, const char* call, const std::exception& error) {
  std::fflush(nullptr);
  say(fmt::format("{}{}: {}", job != nullptr ? fmt::format("PE {}: ", job->my_pe()) : "", call,
                  error.what()));
  std::_Exit(1);
}

void global_exit(const Job* /*job*/, const char* /*call*/, int status) {
  std::fflush(nullptr);
  std::_Exit(status);
}

}  // namespace oneside
