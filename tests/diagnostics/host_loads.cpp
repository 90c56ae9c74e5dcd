// Correct programs, for the soak.

#include <unistd.h>

#include <fstream>
#include <random>
#include <vector>

#include "diagnostics/scenario.hpp"

namespace scenario {

SCENARIO(busy) {
  for (size_t round = 0;; ++round) {
    const size_t count = size_t{1} << round % 17;
    uint64_t* const data = words(count);
    nvshmem_uint64_sum_reduce(NVSHMEM_TEAM_WORLD, data, data, count);
    nvshmem_free(data);
  }
}

SCENARIO(ring) {
  uint64_t* const word = words();
  nvshmem_uint64_p(word, me + 1, (me + 1) % n_pes);
  nvshmem_barrier_all();
  expect(static_cast<int>(nvshmem_uint64_g(word, me)) == (me + n_pes - 1) % n_pes + 1, "ring");
  nvshmem_uint64_sum_reduce(NVSHMEM_TEAM_WORLD, word, word, 1);
  expect(nvshmem_uint64_g(word, me) == static_cast<uint64_t>(n_pes * (n_pes + 1) / 2), "sum");
}

/// Prints PE 0's resident KiB after a tenth of `argument` cycles and after all.
SCENARIO(allocate_and_free) {
  const auto resident = [] {
    long pages = 0;
    std::ifstream("/proc/self/statm") >> pages >> pages;
    return pages * ::sysconf(_SC_PAGESIZE) / 1024;
  };
  std::vector<void*> held(16);
  std::mt19937 dice;
  long early = resident();
  for (long cycle = 0; cycle < argument; ++cycle) {
    void*& place = held[dice() % held.size()];
    nvshmem_free(place);
    place = nvshmem_malloc(1 + dice() % 100'000);
    expect(place != nullptr, "room");
    nvshmem_char_p(static_cast<char*>(place), 1, me);
    if (cycle == argument / 10) early = resident();
  }
  if (me == 0) std::printf("resident %ld %ld\n", early, resident());
}

}  // namespace scenario
