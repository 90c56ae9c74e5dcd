#include <nvshmem.h>
#include <nvshmemx.h>

#include "runtime/gpu/contention.hpp"

namespace oneside::testing {
namespace {

constexpr int kThreads = 1024;

#define ATOMIC(name)                                           \
  template <class Word, class... Values>                       \
  __device__ auto name(Word* word, Values... values) {         \
    if constexpr (sizeof(Word) == 4)                           \
      return nvshmem_uint32_atomic_##name(word, values..., 0); \
    else                                                       \
      return nvshmem_uint64_atomic_##name(word, values..., 0); \
  }
ATOMIC(fetch);
ATOMIC(set);
ATOMIC(add);
ATOMIC(fetch_add);
ATOMIC(swap);
ATOMIC(compare_swap);
ATOMIC(fetch_or);
ATOMIC(fetch_and);
ATOMIC(fetch_xor);
#undef ATOMIC

template <class Word>
__device__ __noinline__ void play(Contest::Game game, Word* word, Word round, Word& seen,
                                  Contest::Score& score) {
  const unsigned player = nvshmem_my_pe() * Contest::kPlayers + threadIdx.x % 32;
  const Word bit = Word{1} << player * (sizeof(Word) / 4);
  const auto count = [](unsigned long long& total, unsigned long long more) {
    atomicAdd(&total, more);
  };
  switch (game) {
    case Contest::kTickets:
      count(score.given, 1);
      return count(score.taken, fetch_add(word, Word{1}));
    case Contest::kAdds: add(word, Word{3}); return count(score.given, 3);
    case Contest::kSwaps:
      count(score.given, round + player);
      return count(score.taken, swap(word, Word(round + player)));
    case Contest::kCompareSwaps: {
      const Word expected = seen;
      seen = compare_swap(word, expected, Word(expected + 1));
      return count(score.given, seen == expected ? 1 : 0);
    }
    case Contest::kBits:
      count(score.faults, (fetch_or(word, bit) & bit) != 0);
      count(score.faults, (fetch_xor(word, bit) & bit) == 0);
      count(score.faults, (fetch_xor(word, bit) & bit) != 0);
      return count(score.faults, (fetch_and(word, Word(~bit)) & bit) == 0);
    default:  // One near player sets the word, while the others flip its last bit.
      if (player != Contest::kPlayers) return void(fetch_xor(word, Word{1}));
      set(word, Word(2 * round));
      nvshmem_quiet();
      __nanosleep(20000);
      count(score.faults, fetch(word) / 2 != round);
  }
}

__global__ void __launch_bounds__(kThreads, 2) contend(Contest contest) {
  const unsigned table = threadIdx.x / 32;
  if (blockIdx.x == 0 && table < Contest::kWords && threadIdx.x % 32 < Contest::kPlayers) {
    const bool is_near = nvshmem_ptr(contest.words, 0) != nullptr;
    const auto game = static_cast<Contest::Game>(table / 2);
    uint64_t* const word = contest.words + table;
    uint64_t wide = 0;
    uint32_t narrow = 0;
    for (uint32_t round = 1;
         is_near ? fetch(contest.finished) < contest.far_players : round <= contest.rounds;
         ++round) {
      if (table % 2 == 0) play<uint64_t>(game, word, round, wide, contest.scores[table]);
      if (table % 2 != 0)
        play(game, reinterpret_cast<uint32_t*>(word), round, narrow, contest.scores[table]);
    }
    nvshmem_quiet();
    if (!is_near) add(contest.finished, uint64_t{1});
  }
  if (nvshmem_my_pe() == 0 && threadIdx.x == kThreads - 1) {
    while (*static_cast<volatile uint64_t*>(contest.finished) < contest.far_players)
      __nanosleep(10000);
  }
  __syncthreads();
}

}  // namespace

void launch_contest(const Contest& contest, bool fills_the_gpu) {
  int device = 0;
  int sm_count = 0;
  cudaGetDevice(&device);
  cudaDeviceGetAttribute(&sm_count, cudaDevAttrMultiProcessorCount, device);
  contend<<<fills_the_gpu ? 2 * sm_count : 1, kThreads>>>(contest);
}

}  // namespace oneside::testing
