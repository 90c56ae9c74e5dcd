#include <CLI/CLI.hpp>

#include "cli/commands.hpp"
#include "diagnostics/report.hpp"
#include "diagnostics/running_jobs.hpp"
#include "platform/error.hpp"

namespace oneside {
namespace {

int list_jobs(const std::vector<RunningJob>& jobs) {
  if (jobs.empty()) {
    fmt::print("You have no running job on this node.\n");
    return 0;
  }
  constexpr const char* kRow = "{:>8}  {:>4}  {:>7}  {}\n";
  fmt::print(kRow, "PID", "PEs", "Waiting", "Command");
  for (const RunningJob& job : jobs) {
    const auto waiting = std::ranges::count_if(
        job.pes, [](const PeState& pe) { return !pe.snapshot.waits().empty(); });
    fmt::print(kRow, job.id, job.pes.size(), waiting, job.command);
  }
  return 0;
}

int report_on(std::vector<RunningJob> jobs, int pid) {
  std::erase_if(jobs, [=](const RunningJob& job) { return !job.involves(pid); });
  if (jobs.empty()) {
    fail(Errc::invalid_argument,
         "process {} is in no running job of yours; `oneside inspect` lists them", pid);
  }
  for (const RunningJob& job : jobs) {
    fmt::print("Job {}: {}{}\n", job.id, job.command, hang_report(job.pes));
  }
  return 0;
}

}  // namespace

Action declare_inspect(CLI::App& command) {
  const auto pid = std::make_shared<int>(0);
  command.add_option("PID", *pid, "A PE's process or its launcher's; without it, list your jobs")
      ->check(CLI::Range(1, INT_MAX).description(""));
  return [=] { return *pid == 0 ? list_jobs(running_jobs()) : report_on(running_jobs(), *pid); };
}

}  // namespace oneside
