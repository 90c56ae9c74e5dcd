#include <linux/capability.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include <algorithm>

#include "doctor/gather/readers.hpp"
#include "platform/error.hpp"

namespace oneside::doctor {
namespace {

/// As /proc/PID/comm has them, cut to 15 letters.
constexpr std::string_view kDaemons[] = {"nv-fabricmanage", "nvidia-cuda-mps", "nvidia-imex",
                                         "nvlsm"};
constexpr std::string_view kDirectFileSystems[] = {"beegfs", "ext4", "gpfs",   "lustre",
                                                   "nfs",    "nfs4", "wekafs", "xfs"};

Venue find_venue(const FileTree& tree, const Values& environment) {
  const std::string groups =
      tree.text("/proc/self/cgroup").value_or("") + tree.text("/proc/1/cgroup").value_or("");
  const auto any_variable = [&](std::initializer_list<const char*> names) {
    return std::ranges::any_of(names, [&](const char* name) { return environment.contains(name); });
  };
  if (any_variable({"SLURM_JOB_ID", "SLURM_JOBID", "SLURMD_NODENAME"}) ||
      contains(groups, "slurm")) {
    return Venue::slurm;
  }
  if (any_variable({"KUBERNETES_SERVICE_HOST"}) || contains(groups, "kubepods") ||
      tree.exists("/var/run/secrets/kubernetes.io") || tree.exists("/run/secrets/kubernetes.io")) {
    return Venue::kubernetes;
  }
  if (tree.exists("/.dockerenv") || tree.exists("/run/.containerenv") ||
      tree.exists("/.singularity.d") || contains(groups, "/docker") || contains(groups, "libpod") ||
      (tree.live() && any_variable({"container"}))) {
    return Venue::container;
  }
  return Venue::bare_metal;
}

void read_virtualization(const FileTree& tree, HostFacts& host) {
  const std::string vendor = tree.text("/sys/class/dmi/id/sys_vendor").value_or("");
  const std::string product = tree.text("/sys/class/dmi/id/product_name").value_or("");
  const Strings flags = words_of(
      field(tree.first_lines("/proc/cpuinfo", 8 * KiB).value_or(""), "flags").value_or(""));
  host.amazon = vendor == "Amazon EC2";
  host.virtual_machine = std::ranges::count(flags, "hypervisor") > 0 ||
                         tree.exists("/sys/hypervisor/type") || vendor == "QEMU" ||
                         vendor.starts_with("VMware") || product == "KVM" ||
                         product == "Virtual Machine" || product == "Google Compute Engine" ||
                         (host.amazon && !product.empty() && !contains(product, "metal"));
}

std::optional<int64_t> read_memlock(const FileTree& tree) {
  const std::string path = "/proc/self/limits";
  const auto text = tree.text(path);
  if (!text) return std::nullopt;
  for (const std::string& line : lines_of(*text)) {
    const Strings words = words_of(line);
    if (!line.starts_with("Max locked memory") || words.size() < 5) continue;
    if (words[3] == "unlimited") return kUnlimited;
    if (const int64_t bytes = to_integer(words[3]).value_or(-1); bytes >= 0) return capped(bytes);
  }
  return tree.refuse(path, "is truncated or damaged: it has no whole line 'Max locked memory'");
}

void read_capabilities(const FileTree& tree, HostFacts& host) {
  // Those of a user namespace count for nothing with the drivers.
  if (tree.text("/proc/self/uid_map").value_or("0 0 4294967295") != "0 0 4294967295") return;
  const auto effective = field(tree.text("/proc/self/status").value_or(""), "CapEff");
  const uint64_t bits = to_integer(effective.value_or(""), 16).value_or(0);
  host.cap_ipc_lock = (bits >> CAP_IPC_LOCK & 1) != 0;
  host.cap_sys_admin = (bits >> CAP_SYS_ADMIN & 1) != 0;
}

struct Mount {
  std::string place, kind;
  Strings options;
};

std::vector<Mount> read_mounts(const FileTree& tree) {
  std::vector<Mount> mounts;
  for (const char* path : {"/proc/self/mounts", "/proc/mounts", "/proc/self/mountinfo"}) {
    for (const std::string& line : lines_of(tree.text(path, 16 * MiB).value_or(""))) {
      const Strings words = words_of(line);
      const size_t count = words.size();
      if (count >= 10 && words[count - 4] == "-") {
        mounts.push_back({words[4], words[count - 3], split(words.back(), ",")});
      } else if (count == 6) {
        mounts.push_back({words[1], words[2], split(words[3], ",")});
      } else {
        tree.refuse(path, "has a truncated or damaged line");
      }
    }
    if (!mounts.empty()) break;
  }
  return mounts;
}

/// The free space of /dev/shm itself; or, where it is only a directory in a copy, its size.
std::optional<int64_t> read_shm(const FileTree& tree, const std::vector<Mount>& mounts) {
  struct stat shm {
  }, dev{};
  struct statfs space {};
  const std::string location = tree.locate("/dev/shm");
  if (::stat(location.c_str(), &shm) == 0 && ::stat(tree.locate("/dev").c_str(), &dev) == 0 &&
      ::statfs(location.c_str(), &space) == 0 &&
      (tree.live() || (shm.st_dev != dev.st_dev && space.f_type == TMPFS_MAGIC))) {
    return space.f_blocks == 0 ? kUnlimited : capped(space.f_bavail * space.f_bsize);
  }
  std::optional<int64_t> bytes;
  for (const Mount& mount : mounts) {
    if (mount.place != "/dev/shm") continue;
    bytes = kUnlimited;
    for (const std::string& option : mount.options) {
      try {
        if (option.starts_with("size=") && option != "size=0k") {
          bytes = capped(parse_size(option.substr(5)));
        }
      } catch (const Error&) {
        bytes.reset();
      }
    }
  }
  return bytes;
}

Names direct_file_systems(const std::vector<Mount>& mounts) {
  Names kinds;
  for (const Mount& mount : mounts) {
    const bool unordered = std::ranges::any_of(mount.options, [](const std::string& option) {
      return option == "data=journal" || option == "data=writeback";
    });
    if (std::ranges::count(kDirectFileSystems, mount.kind) > 0 && !unordered) {
      kinds.insert(mount.kind);
    }
  }
  return kinds;
}

void read_processes(const FileTree& tree, HostFacts& host) {
  for (const std::string& name : tree.list("/proc")) {
    if (!to_integer(name)) continue;
    // A process may give itself any bytes as a name, so they are only compared.
    const std::string comm = without_bom(tree.head("/proc/" + name + "/comm", 64).value_or(""));
    const std::string command(trimmed(comm).substr(0, 15));
    if (command == "kthreadd") host.sees_all_processes = true;
    if (std::ranges::count(kDaemons, command) > 0) host.daemons.insert(command);
  }
}

}  // namespace

void read_host(const FileTree& tree, const Values& environment, Facts& facts) {
  HostFacts& host = facts.host;
  host.venue = find_venue(tree, environment);
  host.memlock = read_memlock(tree);
  read_virtualization(tree, host);
  read_capabilities(tree, host);
  read_processes(tree, host);
  const std::vector<Mount> mounts = read_mounts(tree);
  host.shm_bytes = read_shm(tree, mounts);
  if (!mounts.empty()) host.file_systems = direct_file_systems(mounts);
}

}  // namespace oneside::doctor
