#include "node/resources.hpp"

#include <sched.h>
#include <sys/sysinfo.h>

#include <algorithm>
#include <cstdint>
#include <fstream>
#include <string>

namespace oneside {
namespace {

/// The tightest number in `file` of the cgroup `group` and its ancestors.
size_t tightest_limit(const std::string& root, std::string group, const char* file) {
  size_t tightest = SIZE_MAX;
  while (true) {
    if (size_t limit = 0; std::ifstream(root + group + "/" + file) >> limit) {
      tightest = std::min(tightest, limit);
    }
    const size_t slash = group.rfind('/');
    if (slash == std::string::npos) return tightest;
    group.resize(slash);
  }
}

size_t cgroup_memory_limit() {
  constexpr std::string_view unified = "0::";
  constexpr std::string_view legacy = ":memory:";
  size_t limit = SIZE_MAX;
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    if (line.starts_with(unified)) {
      limit = std::min(limit,
                       tightest_limit("/sys/fs/cgroup", line.substr(unified.size()), "memory.max"));
    } else if (const size_t at = line.find(legacy); at != std::string::npos) {
      limit =
          std::min(limit, tightest_limit("/sys/fs/cgroup/memory", line.substr(at + legacy.size()),
                                         "memory.limit_in_bytes"));
    }
  }
  return limit;
}

}  // namespace

size_t usable_memory() {
  struct sysinfo machine {};
  ::sysinfo(&machine);
  return std::min<size_t>((machine.totalram + machine.totalswap) * machine.mem_unit,
                          cgroup_memory_limit());
}

int usable_cpus() {
  cpu_set_t allowed;
  return ::sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : get_nprocs();
}

}  // namespace oneside
