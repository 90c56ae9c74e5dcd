#pragma once

#include "runtime/job.hpp"

// A team's loads and saves. The members agree after every step, so they all succeed or all fail
// alike, and the job goes on either way.

namespace oneside::io {

/// The PEs of one call.
struct TeamCall {
  Job& job;
  const char* call;
  int team;

  /// Completes this PE's puts.
  void quiet() const {
    if (job.bound()) job.engine().quiet({call});
  }
};

// These return a count of bytes, or minus an errno. One of the PEs at fault has then said why.
int64_t load(const TeamCall& team_call, void* dest, size_t size, const char* path, int64_t offset);
int64_t save(const TeamCall& team_call, const void* source, size_t size, const char* path);

}  // namespace oneside::io
