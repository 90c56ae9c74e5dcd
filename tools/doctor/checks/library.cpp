#include "doctor/checks/check.hpp"

namespace oneside::doctor {
namespace {

std::string described(std::string_view name, const Library& library) {
  return fmt::format("{} {} (from {})", name,
                     library.version.empty() ? "of an unknown version" : library.version,
                     library.origin);
}

/// The letters that start all of `names`: "ibp" of ibp0 and ibp1.
std::string common_stem(const Strings& names) {
  std::string stem =
      names.front().substr(0, names.front().find_first_not_of("abcdefghijklmnopqrstuvwxyz"));
  for (const std::string& name : names) {
    stem.erase(std::ranges::mismatch(stem, name).in1, stem.end());
  }
  return stem;
}

Finding hca_names(const Node& node) {
  if (node.topology.nics.empty()) return unknown("no RDMA device is listed");
  const std::string& set = node.variable("NVSHMEM_HCA_PREFIX");
  const NicChoice choice = NicChoice::parse("", "", set.empty() ? "mlx5" : set);
  Strings names;
  Strings renamed;
  Strings unmatched;
  for (const Nic& nic : node.fabric) {
    const int vendor = node.function_at(nic.place).identity.vendor;
    if (node.is_efa(nic) || (vendor >= 0 && vendor != kMellanoxVendor) ||
        std::ranges::count(names, nic.device) > 0) {
      continue;
    }
    names.push_back(nic.device);
    if (!contains(nic.device, "mlx5")) renamed.push_back(nic.device);
    if (!choice.allows(nic)) unmatched.push_back(nic.device);
  }
  if (names.empty()) return skip("there is no ConnectX or BlueField NIC");
  const std::string stem = common_stem(renamed.empty() ? names : renamed);
  for (const Library& library : node.libraries("nvshmem")) {
    if (renamed.empty() || !older(library.version, "3.4.5")) continue;
    return broken(fmt::format("{} takes only devices named mlx5 for IBGDA, and these are {}",
                              described("NVSHMEM", library), listed(renamed)),
                  {.anywhere = "install NVSHMEM 3.4.5 or newer, which needs no source patch, and "
                               "set NVSHMEM_HCA_PREFIX=" +
                               stem,
                   .changes = {{Change::pod_variable, "NVSHMEM_HCA_PREFIX=" + stem}}});
  }
  const std::string prefix =
      set.empty() ? "NVSHMEM's default prefix, mlx5," : "NVSHMEM_HCA_PREFIX=" + set;
  if (unmatched.empty()) {
    return ok(prefix + " matches the devices" +
              (node.libraries("nvshmem").empty()
                   ? ""
                   : "; " + described("NVSHMEM", node.libraries("nvshmem").front())));
  }
  Fix fix{.anywhere =
              "give the devices names with a common start, and set NVSHMEM_HCA_PREFIX to that"};
  if (!stem.empty()) fix = variable_fix("NVSHMEM_HCA_PREFIX", stem);
  if (!stem.empty() && node.variable("NCCL_IB_HCA").empty()) {
    fix.changes.push_back({Change::pod_variable, "NCCL_IB_HCA=" + stem});
  }
  return warn(prefix + " does not match " + listed(unmatched), fix);
}

Finding nccl_settings(const Node& node) {
  Strings faults;
  Strings names;
  Fix fix;
  const auto report = [&](const std::string& name, const std::string& fault) {
    faults.push_back(fault);
    names.push_back(name);
    fix.changes.push_back({Change::pod_unset, name});
  };
  const std::pair<std::string, bool> switches[] = {
      {"NCCL_IB_DISABLE", node.has_rdma()},
      {"NCCL_P2P_DISABLE", node.topology.gpus.size() > 1},
      {"NCCL_SHM_DISABLE", node.topology.gpus.size() > 1}};
  for (const auto& [name, matters] : switches) {
    if (matters && to_integer(node.variable(name)).value_or(0) != 0) {
      report(name, name + " turns off a fast path that this node has");
    }
  }
  if (node.variable("NCCL_TOPO_FILE") == kAbsentFile) {
    report("NCCL_TOPO_FILE", "NCCL_TOPO_FILE names a file that is not there");
  }
  Strings steps;
  if (!names.empty()) steps.push_back("unset " + joined(names, " and "));
  if (std::ranges::count(split(normalised(node.variable("NCCL_DEBUG_SUBSYS")), "^,"), "inet") > 0) {
    faults.emplace_back("NCCL_DEBUG_SUBSYS has INET, which is not a valid subsystem");
    steps.emplace_back("write INIT or NET for INET");
  }
  fix.anywhere = joined(steps, "; ");
  if (!faults.empty()) return warn(joined(faults, "; "), fix);
  const std::vector<Library>& nccl = node.libraries("nccl");
  return ok("no variable holds NCCL back" +
            (nccl.empty() ? "" : "; " + described("NCCL", nccl.front())));
}

constexpr Check kLibraryChecks[] = {
    {"hca_names", Hardware::rdma,
     "NVSHMEM's IBGDA passes over devices with other names. Oneside goes by no name.", hca_names},
    {"nccl_settings", Hardware::gpu, "Variables left over from debugging slow every later job.",
     nccl_settings},
};

}  // namespace

Checks library_checks() { return kLibraryChecks; }

}  // namespace oneside::doctor
