#pragma once

#include "api/shmem/runtime.hpp"

// OpenSHMEM's symmetric heap, and pointers into peers.

namespace oneside::openshmem {

/// Returns `body(job)`, which may have made the heap grow.
template <class Body>
void* growing(const char* call, Body body) noexcept {
  return session.run(call, [&](Job& job) {
    void* const address = body(job);
    fast_paths.follow_heap(job);
    return address;
  });
}

inline void* allocate(const char* call, size_t bytes, size_t alignment) noexcept {
  return growing(call, [&](Job& job) { return job.allocate(call, bytes, alignment); });
}

inline void* allocate_zeroed(const char* call, size_t count, size_t size) noexcept {
  return growing(call, [&](Job& job) { return job.allocate_zeroed(call, count, size); });
}

inline void* reallocate(const char* call, void* address, size_t bytes) noexcept {
  return growing(call, [&](Job& job) { return job.reallocate(call, address, bytes); });
}

inline void deallocate(const char* call, void* address) noexcept {
  if (address != nullptr) session.run(call, [&](Job& job) { job.free(call, address); });
}

/// Null for a bad team, PE or address.
inline void* pointer_to(const char* call, shmem_team_t team, const void* address, int pe) noexcept {
  return session.run(call, [&](Job& job) -> void* {
    const Members members = job.teams().members_or_none(number_of(team));
    if (pe < 0 || pe >= members.size) return nullptr;
    return job.pointer_to(address, members.pe(pe));
  });
}

/// Whether calls can reach `address` on `pe`, as they can on one that is not mapped.
inline bool is_accessible(const char* call, const void* address, int pe) noexcept {
  return session.run(call, [&](Job& job) {
    return job.has_pe(pe) && (job.find(address, 1).local != nullptr || job.is_constant(address, 1));
  });
}

}  // namespace oneside::openshmem
