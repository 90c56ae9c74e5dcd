// A PE on the mock of a GPU under MPS. It checks each way of running a collective, and says which
// kinds of launch they took with one team and then with several.

#include <fmt/ranges.h>

#include <cstring>
#include <utility>

#include "mock_node/checked_calls.hpp"

namespace {

constexpr size_t kMiB = 1 << 20;

void try_team(nvshmem_team_t team, char* memory) {
  // From one block's packets, by a grid's in one shot and in two, to a large collective.
  for (const size_t total : {40, 1000, 9001, 40000, 100000, 600000}) {
    const size_t count = total / nvshmem_team_n_pes(team);
    mock::Collectives<float> floats(team, memory, count);
    floats.fcollect();
    floats.alltoall();
    floats.broadcast(1);
    for (const size_t summed : {count, total}) {
      mock::Collectives<float>(team, memory, summed)
          .sum(nvshmem_float_sum_reduce, nvshmem_float_sum_reducescatter);
    }
    mock::Collectives<int>(team, memory, count)
        .sum(nvshmem_int_sum_reduce, nvshmem_int_sum_reducescatter);
  }
  // In place, it ends with a phase that concerns no peer.
  auto* const both = reinterpret_cast<float*>(memory);
  std::fill_n(both, 9000 * nvshmem_team_n_pes(team), 1.0F);
  nvshmem_float_sum_reducescatter(team, both, both, 9000);
  mock::check(std::count(both, both + 9000, nvshmem_team_n_pes(team)) == 9000, "a reducescatter");
  // One of two phases, from three members on.
  mock::Collectives<double>(team, memory, kMiB / nvshmem_team_n_pes(team) + 1).broadcast(0);
}

void try_put(char* memory) {
  constexpr size_t kBytes = 16 * kMiB;
  const int next = (nvshmem_my_pe() + 1) % nvshmem_n_pes();
  std::memset(memory, next + 100, kBytes);
  nvshmem_barrier_all();
  nvshmemx_putmem_on_stream(memory + kBytes, memory, kBytes, next, nullptr);
  nvshmem_barrier_all();
  mock::check(std::count(memory + kBytes, memory + 2 * kBytes, nvshmem_my_pe() + 100) == kBytes,
              "a put");
}

void report(const char* when) {
  const auto kinds = std::exchange(mock::launches_under_mps, {});
  if (nvshmem_my_pe() == 0) fmt::print("{}: {}\n", when, fmt::join(kinds, ", "));
}

}  // namespace

int main() {
  nvshmem_init();
  auto* const memory = static_cast<char*>(nvshmem_malloc(32 * kMiB));
  try_put(memory);
  try_team(NVSHMEM_TEAM_WORLD, memory);
  report("one team");
  try_team(mock::split(0, 1, nvshmem_n_pes()), memory);
  try_team(NVSHMEM_TEAM_WORLD, memory);
  report("several");
  nvshmem_finalize();
}
