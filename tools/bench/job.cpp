#include "bench/job.hpp"

#include <nvshmem.h>

#include <exception>

#include "platform/error.hpp"

namespace oneside::bench {

// A PE that is failing alone must not wait for the others: its exit ends the job.

void FreeSymmetric::operator()(char* memory) const {
  if (std::uncaught_exceptions() == 0) nvshmem_free(memory);
}

Job::Library::Library() { nvshmem_init(); }

Job::Library::~Library() {
  if (std::uncaught_exceptions() == 0) nvshmem_finalize();
}

Job::Job(bool on_gpu)
    : pe_(nvshmem_my_pe()),
      n_pes_(nvshmem_n_pes()),
      on_gpu_(on_gpu),
      backend_(make_backend(on_gpu)),
      scratch_(allocate((n_pes_ + 1) * kMaxGathered)) {
  if (!scratch_) fail(Errc::no_memory, "the symmetric heap has no room at all; free some memory");
}

void Job::barrier() const { nvshmem_barrier_all(); }

Symmetric Job::allocate(size_t bytes) const {
  return Symmetric(static_cast<char*>(nvshmem_align(4096, bytes)));
}

void Job::gather_bytes(const void* mine, void* all, size_t bytes) const {
  char* const source = scratch_.get();
  char* const dest = source + kMaxGathered;
  backend_->copy(source, mine, bytes);
  barrier();  // Every PE has read the last result.
  nvshmem_fcollectmem(NVSHMEM_TEAM_WORLD, dest, source, bytes);
  backend_->copy(all, dest, n_pes_ * bytes);
}

}  // namespace oneside::bench
