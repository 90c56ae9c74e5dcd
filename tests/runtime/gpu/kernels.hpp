#pragma once

#include <cstddef>
#include <cstdint>

namespace oneside::testing {

/// Symmetric, but for `private_words`, which cudaMalloc gave.
struct Siege {
  uint64_t* started;
  uint64_t* released;
  const int* data;
  size_t count;
  int* sums;  ///< Two: this PE's, and then all PEs'.
  const int* private_words;
  int* copied_words;
  size_t word_count;
};

/// Fills the GPU with blocks. After 30 ms one puts `private_words` into PE 1's `copied_words`, with
/// the signal `started`. All wait for `released`, and then add their shares of `data` to sums[0].
/// The last to finish joins a sum of that over the job.
void launch_siege(const Siege& siege, void* stream);

/// Launches a kernel that this process has not used before.
void launch_fresh_kernel(void* stream);

/// Thread i of many puts i + `base` into word i of the next PE, and adds 1 to PE 0's `counter`.
void launch_flood(int* words, int count, int base, int* counter);

}  // namespace oneside::testing
