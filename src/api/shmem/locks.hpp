#pragma once

// OpenSHMEM's locks. They are granted in the order of asking, to threads as well as to PEs.

namespace oneside::openshmem {

void set_lock(const char* call, long* lock) noexcept;
/// 0 if it took the lock, else 1.
int test_lock(const char* call, long* lock) noexcept;
void clear_lock(const char* call, long* lock) noexcept;

}  // namespace oneside::openshmem
