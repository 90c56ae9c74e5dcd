// A PE on the mock of an NVSwitch system. It checks collectives on several teams as the heap grows,
// and says which of them have multicast. With the argument "look", it only says whom it maps.

#include <fmt/format.h>
#include <nvshmem.h>

#include <thread>
#include <vector>

#include "mock_node/checked_calls.hpp"

namespace {

using mock::check;
using mock::Collectives;
using mock::split;

constexpr size_t kMiB = 1 << 20;

/// "used", "mapped" if there is an object that the collectives pass by, or "none".
const char* try_team(nvshmem_team_t team, char* memory) {
  if (team == NVSHMEM_TEAM_INVALID) return "none";
  const size_t before = mock::multimem_operations();
  for (const size_t count : {size_t{9000}, size_t{9001}}) {
    Collectives<float> floats(team, memory, count);
    floats.sum(nvshmem_float_sum_reduce, nvshmem_float_sum_reducescatter);
    floats.fcollect();
    floats.broadcast(1);
  }
  Collectives<double>(team, memory, 4502)
      .sum(nvshmem_double_sum_reduce, nvshmem_double_sum_reducescatter);
  Collectives<int>(team, memory, 9000).sum(nvshmem_int_sum_reduce, nvshmem_int_sum_reducescatter);
  const bool used = mock::multimem_operations() != before;

  auto* const everywhere = static_cast<char*>(nvshmemx_mc_ptr(team, memory + 32));
  if (everywhere == nullptr) return used ? "used with no object" : "none";
  nvshmem_barrier(team);
  if (nvshmem_team_my_pe(team) == 0) {
    mock::Multimem::alias_fence();
    mock::Multimem::store(everywhere, {{0x2a}});
  }
  nvshmem_barrier(team);
  check(memory[32] == 0x2a, "a store through nvshmemx_mc_ptr");
  return used ? "used" : "mapped";
}

std::string try_teams() {
  const int pes = nvshmem_n_pes();
  const nvshmem_team_t early = split(0, 2, 2);  // Before there is a GPU.
  auto* const first = static_cast<char*>(nvshmem_malloc(kMiB));
  const nvshmem_team_t backwards = split(pes - 1, -1, pes);
  const int objects = mock::objects();
  const nvshmem_team_t late = split(0, 1, pes - 1);
  auto* const grown = static_cast<char*>(nvshmem_malloc(10 * kMiB));
  std::string said = fmt::format("world {}", try_team(NVSHMEM_TEAM_WORLD, first));
  said += fmt::format(", early {}", try_team(early, first));
  said += fmt::format(", late {}", try_team(late, first));
  said += fmt::format(", grown {}", try_team(backwards, grown + 9 * kMiB));
  said += fmt::format(", objects {}", mock::objects());

  const size_t before = mock::multimem_operations();
  const size_t scattered = 4 * kMiB / pes / 16 * 4 + 4;
  for (const int root : {0, 1})
    Collectives<float>(NVSHMEM_TEAM_WORLD, grown, scattered).broadcast(root);
  said += fmt::format(", broadcasts sent {:.1f}",
                      16.0 * (mock::multimem_operations() - before) / (4 * kMiB));

  int outside = 0;
  check(nvshmemx_mc_ptr(NVSHMEM_TEAM_WORLD, &outside) == nullptr &&
            nvshmemx_mc_ptr(NVSHMEM_TEAM_INVALID, first) == nullptr,
        "nvshmemx_mc_ptr of a bad argument");
  nvshmem_team_destroy(late);
  check(mock::objects() == objects && nvshmemx_mc_ptr(late, first) == nullptr,
        "what a team leaves");
  return said;
}

/// One thread makes teams while another grows the heap.
std::string try_threads() {
  const nvshmem_team_t parent = split(0, 1, nvshmem_n_pes());
  std::vector<char*> memories{static_cast<char*>(nvshmem_malloc(kMiB))};
  std::vector<nvshmem_team_t> teams;
  std::thread splitting([&] {
    for (int size = 2; size < nvshmem_n_pes(); ++size) teams.push_back(split(0, 1, size, parent));
  });
  for (int i = 0; i < 3; ++i) memories.push_back(static_cast<char*>(nvshmem_malloc(4 * kMiB)));
  splitting.join();
  std::string said;
  for (const nvshmem_team_t team : teams) {
    for (char* const memory : memories)
      said += try_team(team, memory + (memory != memories[0]) * 3 * kMiB)[0];
  }
  return said;
}

std::string look() {
  void* const word = nvshmem_malloc(8);
  std::string mapped;
  for (int pe = 0; pe < nvshmem_n_pes(); ++pe)
    mapped += nvshmem_ptr(word, pe) != nullptr ? 'x' : '.';
  return fmt::format("maps {}, multicast team of {}", mapped,
                     nvshmem_team_n_pes(NVSHMEM_TEAM_MC_SHARED));
}

}  // namespace

int main(int argc, char** argv) {
  const std::string mode = argc > 1 ? argv[1] : "";
  int provided = 0;
  nvshmem_init_thread(NVSHMEM_THREAD_MULTIPLE, &provided);
  std::string said = mode == "look" ? "" : (mode == "threads" ? try_threads() : try_teams()) + "; ";
  said += look();
  if (mode == "look" || nvshmem_my_pe() == 0) fmt::print("{}\n", said);
  nvshmem_finalize();
  check(mock::resources() == 0, "what the job leaves in the driver");
}
