#include "doctor/report.hpp"

namespace oneside::doctor {
namespace {

std::string wording_for(Venue venue, const Fix& fix) {
  const auto choose = [&](const std::string& own, const std::string& elsewhere) {
    if (!own.empty()) return own;
    return fix.host.empty() ? fix.anywhere : elsewhere + fix.host;
  };
  switch (venue) {
    case Venue::container: return choose(fix.container, "on the host, ");
    case Venue::kubernetes: return choose(fix.kubernetes, "on the node, ");
    case Venue::slurm: return choose(fix.slurm, "as root on the drained node, ");
    case Venue::bare_metal: break;
  }
  return choose("", "");
}

Finding finding_of(const Check& check, const Node& node) {
  const bool about_gpu =
      check.hardware == Hardware::gpu || check.hardware == Hardware::gpu_and_rdma;
  const bool about_rdma =
      check.hardware == Hardware::rdma || check.hardware == Hardware::gpu_and_rdma;
  if (about_gpu && node.lacks_gpu()) return skip("there is no NVIDIA GPU");
  if (about_rdma && node.lacks_rdma()) return skip("there is no RDMA device");
  return check.judge(node);
}

void run(Checks checks, const Node& node, Report& report) {
  for (const Check& check : checks) {
    const Finding finding = finding_of(check, node);
    report.results.push_back({check.id, finding.status, finding.absent, finding.found, check.why,
                              wording_for(node.host.venue, finding.fix), finding.fix.changes});
  }
}

}  // namespace

const char* name_of(Status status) {
  constexpr const char* kNames[] = {"skip", "ok", "unknown", "warn", "fail"};
  return kNames[static_cast<int>(status)];
}

const Result* Report::result(std::string_view id) const {
  const auto found = std::ranges::find(results, id, &Result::id);
  return found == results.end() ? nullptr : &*found;
}

const Verdict* Report::verdict(std::string_view name) const {
  const auto found = std::ranges::find(verdicts, name, &Verdict::name);
  return found == verdicts.end() ? nullptr : &*found;
}

Report judge(const Node& node, Scope scope) {
  Report report;
  if (scope.node) {
    for (const Checks checks :
         {gpu_checks(), nvlink_checks(), nic_checks(), roce_checks(), gpudirect_checks(),
          pcie_checks(), storage_checks(), library_checks(), variable_checks(), host_checks()}) {
      run(checks, node, report);
    }
  }
  if (scope.kernel_config) run(kernel_config_checks(), node, report);
  report.verdicts = verdicts_of(report);
  return report;
}

}  // namespace oneside::doctor
