#include <cstdio>
#include <cstring>

#include "api/shmem/scenarios/scenario.hpp"

namespace oneside::testing {
namespace {

struct Entry {
  const char* name;
  int thread_level;
  void (*body)();
};

Entry entries[64];
int entry_count = 0;

void run(const Entry& entry) {
  if (entry.thread_level == Scenario::kStartsItself) return entry.body();
  int provided = -1;
  CHECK(shmem_init_thread(entry.thread_level, &provided) == 0 && provided == entry.thread_level);
  me = shmem_my_pe();
  npes = shmem_n_pes();
  next = (me + 1) % npes;
  entry.body();
  shmem_finalize();
}

}  // namespace

Scenario::Scenario(const char* name, int thread_level, void (*body)()) {
  entries[entry_count++] = {name, thread_level, body};
}

}  // namespace oneside::testing

int main(int argc, char** argv) {
  using namespace oneside::testing;
  for (int i = 0; argc == 2 && i < entry_count; ++i) {
    if (std::strcmp(entries[i].name, argv[1]) != 0) continue;
    run(entries[i]);
    std::puts("passed");
    return 0;
  }
  std::fputs("give the name of a scenario\n", stderr);
  return 2;
}
