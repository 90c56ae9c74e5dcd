#pragma once

#include "api/shmem/runtime.hpp"
#include "runtime/locks.hpp"

namespace oneside::openshmem {

inline void set_lock(const char* call, long* lock) noexcept {
  session.run(call, [&](Job& job) { oneside::set_lock(job, call, lock); });
}

inline int test_lock(const char* call, long* lock) noexcept {
  return session.run(call, [&](Job& job) { return oneside::test_lock(job, call, lock); });
}

inline void clear_lock(const char* call, long* lock) noexcept {
  session.run(call, [&](Job& job) { oneside::clear_lock(job, call, lock); });
}

}  // namespace oneside::openshmem
