// The collective calls, for NVSHMEM's jobs and OpenSHMEM's.

#include <nvshmemx.h>
#include <shmemx.h>

#include "api/nvshmem/calls.hpp"
#include "api/shmem/transfers.hpp"
#include "io/job/collective.hpp"

using namespace oneside;

namespace {

ssize_t with_errno(int64_t result) {
  if (result >= 0) return result;
  errno = static_cast<int>(-result);
  return -1;
}

template <class Operation, class... Arguments>
ssize_t in_nvshmem(const char* call, nvshmem_team_t team, Operation operation,
                   Arguments... arguments) {
  const auto put = [=](char* address, size_t bytes, int pe) {
    nvshmem::put({call}, address, address, bytes, 1, pe, Mode::nbi);
  };
  const auto quiet = [=] { nvshmem::quiet({call}); };
  return with_errno(nvshmem::session.run(call, [&](Job& job) {
    return operation({job, call, team, put, quiet}, arguments...);
  }));
}

template <class Operation, class... Arguments>
ssize_t in_openshmem(const char* call, shmem_team_t team, Operation operation,
                     Arguments... arguments) {
  const openshmem::ContextCall context{call, SHMEM_CTX_DEFAULT};
  const auto put = [=](char* address, size_t bytes, int pe) {
    openshmem::put_slowly(context, address, address, bytes, 1, pe, Mode::nbi);
  };
  const auto quiet = [=] { openshmem::quiet(context); };
  return with_errno(openshmem::session.run(call, [&](Job& job) {
    return operation({job, call, openshmem::number_of(team), put, quiet}, arguments...);
  }));
}

}  // namespace

ssize_t nvshmemx_file_load(nvshmem_team_t team, void* dest, size_t size, const char* path,
                           off_t offset) {
  return in_nvshmem(__func__, team, io::load, dest, size, path, offset);
}

ssize_t nvshmemx_file_save(nvshmem_team_t team, const void* source, size_t size, const char* path) {
  return in_nvshmem(__func__, team, io::save, source, size, path);
}

ssize_t shmemx_file_load(shmem_team_t team, void* dest, size_t size, const char* path,
                         off_t offset) {
  return in_openshmem(__func__, team, io::load, dest, size, path, offset);
}

ssize_t shmemx_file_save(shmem_team_t team, const void* source, size_t size, const char* path) {
  return in_openshmem(__func__, team, io::save, source, size, path);
}
