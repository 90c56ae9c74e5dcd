#pragma once

#include <cstddef>
#include <cstdint>

#ifdef __CUDACC__
#define BENCH_ANYWHERE __host__ __device__
#else
#define BENCH_ANYWHERE
#endif

namespace oneside::bench {

/// A different number for each, with every bit in play.
BENCH_ANYWHERE inline uint64_t scramble(uint64_t word) {
  word = (word + 1) * 0x9E3779B97F4A7C15U;
  return (word ^ word >> 29) * 0xD6E8FEB86659FD93U;
}

/// A buffer's digest is the sum of these, so it tells where each word is as well as what.
BENCH_ANYWHERE inline uint64_t digest_term(uint64_t word, size_t index) {
  return scramble(word ^ scramble(~index));
}

enum class Fill { zeros, noise };

BENCH_ANYWHERE inline uint64_t fill_word(Fill fill, size_t index) {
  return fill == Fill::noise ? scramble(index) : 0;
}

// These have finished when they return.
void fill_on_gpu(uint64_t* words, size_t count, Fill fill);
uint64_t digest_on_gpu(const uint64_t* words, size_t count);

}  // namespace oneside::bench
