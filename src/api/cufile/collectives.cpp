// The collective calls, for NVSHMEM's jobs and OpenSHMEM's.

#include <nvshmemx.h>
#include <shmemx.h>

#include "api/nvshmem/calls.hpp"
#include "api/shmem/runtime.hpp"
#include "io/job/collective.hpp"

using namespace oneside;

namespace {

/// Returns `operation`'s count of bytes, or sets errno.
template <class ApiSession, class Operation, class... Arguments>
ssize_t run(ApiSession& session, const char* call, int team, Operation operation,
            Arguments... arguments) {
  const int64_t result = session.run(call, [&](Job& job) {
    return operation({job, call, team}, arguments...);
  });
  if (result >= 0) return result;
  errno = static_cast<int>(-result);
  return -1;
}

}  // namespace

ssize_t nvshmemx_file_load(nvshmem_team_t team, void* dest, size_t size, const char* path,
                           off_t offset) {
  return run(nvshmem::session, __func__, team, io::load, dest, size, path, offset);
}

ssize_t nvshmemx_file_save(nvshmem_team_t team, const void* source, size_t size, const char* path) {
  return run(nvshmem::session, __func__, team, io::save, source, size, path);
}

ssize_t shmemx_file_load(shmem_team_t team, void* dest, size_t size, const char* path,
                         off_t offset) {
  return run(openshmem::session, __func__, openshmem::number_of(team), io::load, dest, size, path,
             offset);
}

ssize_t shmemx_file_save(shmem_team_t team, const void* source, size_t size, const char* path) {
  return run(openshmem::session, __func__, openshmem::number_of(team), io::save, source, size,
             path);
}
