#pragma once

#include "runtime/job.hpp"

// OpenSHMEM's locks. They are granted in the order of asking, to threads as well as to PEs.

namespace oneside {

void set_lock(Job& job, const char* call, long* lock);
/// 0 if it took the lock, else 1.
int test_lock(Job& job, const char* call, long* lock);
void clear_lock(Job& job, const char* call, long* lock);

}  // namespace oneside
