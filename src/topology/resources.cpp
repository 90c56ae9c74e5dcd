#include "topology/resources.hpp"

#include <sched.h>
#include <sys/sysinfo.h>

#include <algorithm>
#include <cstdint>
#include <fstream>
#include <set>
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

std::vector<int> allowed_cpus() {
  cpu_set_t allowed;
  const bool known = ::sched_getaffinity(0, sizeof allowed, &allowed) == 0;
  std::vector<int> cpus;
  for (int cpu = 0; cpu < (known ? CPU_SETSIZE : get_nprocs()); ++cpu) {
    if (!known || CPU_ISSET(cpu, &allowed)) cpus.push_back(cpu);
  }
  return cpus;
}

}  // namespace

size_t usable_memory() {
  struct sysinfo system {};
  ::sysinfo(&system);
  return std::min<size_t>((system.totalram + system.totalswap) * system.mem_unit,
                          cgroup_memory_limit());
}

int usable_cpus() { return static_cast<int>(allowed_cpus().size()); }

int first_cpu() { return allowed_cpus().front(); }

std::vector<int> cpus_by_core() {
  std::vector<int> cpus;
  std::vector<int> siblings;
  std::set<int> cores;
  for (const int cpu : allowed_cpus()) {
    int core = cpu;  // A core goes by its lowest thread.
    std::ifstream("/sys/devices/system/cpu/cpu" + std::to_string(cpu) +
                  "/topology/thread_siblings_list") >>
        core;
    (cores.insert(core).second ? cpus : siblings).push_back(cpu);
  }
  cpus.insert(cpus.end(), siblings.begin(), siblings.end());
  return cpus;
}

}  // namespace oneside
