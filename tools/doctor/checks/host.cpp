#include "doctor/checks/check.hpp"

namespace oneside::doctor {
namespace {

Finding memlock(const Node& node) {
  if (!node.host.memlock) return unknown("/proc/self/limits cannot be read");
  if (*node.host.memlock == kUnlimited) return ok("locked memory is unlimited");
  const size_t limit = *node.host.memlock;
  const std::string found = "locked memory is limited to " + format_size(limit);
  if (node.host.cap_ipc_lock) {
    return ok(found + ", but this process has CAP_IPC_LOCK, which lifts that");
  }
  const Fix fix{
      .host =
          "add `* - memlock unlimited` to /etc/security/limits.conf and log in again; for a "
          "service, set LimitMEMLOCK=infinity in its unit",
      .container = "start the container with `--ulimit memlock=-1`",
      .kubernetes =
          "set LimitMEMLOCK=infinity for containerd on the node and restart it (`--fixes DIR` "
          "writes the override), or add IPC_LOCK to the container's securityContext.capabilities",
      .slurm =
          "set LimitMEMLOCK=infinity for slurmd on the node, and "
          "PropagateResourceLimitsExcept=MEMLOCK in slurm.conf",
      .changes = {{Change::memlock}}};
  return limit < GiB && node.has_rdma() ? broken(found, fix) : warn(found, fix);
}

Finding dev_shm(const Node& node) {
  if (!node.host.shm_bytes) return unknown("the size of /dev/shm cannot be read");
  if (*node.host.shm_bytes == kUnlimited) return ok("/dev/shm has no limit but memory");
  const size_t room = *node.host.shm_bytes;
  const std::string found = "/dev/shm has room for " + format_size(room);
  if (room >= GiB) return ok(found);
  const Fix fix{.host = "remove stale files from /dev/shm, or `mount -o remount,size=16G /dev/shm`",
                .container = "start the container with `--shm-size=16g`",
                .kubernetes = "mount an emptyDir with `medium: Memory` at /dev/shm",
                .changes = {{Change::pod_shm}}};
  return room <= 64 * MiB ? broken(found, fix) : warn(found, fix);
}

Finding files(const Node& node) {
  if (node.refused.empty()) return ok("no file was refused");
  Strings reasons;
  for (const auto& [path, reason] : node.refused) reasons.push_back((path + ' ').append(reason));
  return unknown("refused: " + listed(reasons, "; "),
                 {.anywhere = "if this is a copy of a node, copy those files again"});
}

constexpr Check kHostChecks[] = {
    {"memlock", Hardware::rdma, "Registering memory with a NIC locks it, and fails at the limit.",
     memlock},
    {"dev_shm", Hardware::gpu,
     "NCCL keeps buffers there, and dies with a bus error when it is full. Oneside does not use "
     "it.",
     dev_shm},
    {"files", Hardware::node, "What a refused file holds is unknown to every check.", files},
};

}  // namespace

Checks host_checks() { return kHostChecks; }

}  // namespace oneside::doctor
