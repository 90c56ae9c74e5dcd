#include "diagnostics/running_jobs.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <filesystem>
#include <fstream>
#include <set>

#include "diagnostics/status_table.hpp"
#include "platform/mapping.hpp"
#include "platform/process_info.hpp"

namespace oneside {
namespace {

namespace fs = std::filesystem;

/// Nothing, or only some, of a directory that is closed or goes meanwhile.
std::vector<fs::path> entries_of(const fs::path& directory) {
  std::vector<fs::path> entries;
  std::error_code error;
  for (fs::directory_iterator next(directory, error); !error && next != end(next);
       next.increment(error)) {
    entries.push_back(next->path());
  }
  return entries;
}

bool is_status_table(const fs::path& descriptor) {
  std::error_code ignored;
  return fs::read_symlink(descriptor, ignored)
      .native()
      .starts_with(fmt::format("/memfd:{}", StatusTable::kLabel));
}

std::optional<RunningJob> read_job(const Descriptor& file, size_t bytes) {
  if (bytes == 0 || bytes > kMaxPes * StatusTable::slot_bytes()) return std::nullopt;
  const Mapping mapping(file, bytes);
  const std::optional<StatusTable> status_table =
      StatusTable::of_running_job({mapping.data(), bytes});
  if (!status_table) return std::nullopt;
  RunningJob job{0, "", status_table->all_states()};
  const auto first = std::ranges::find_if(job.pes, [](const PeState& pe) {
    return pe.liveness == PeLiveness::present && !pe.is_elsewhere();
  });
  if (first == job.pes.end()) return std::nullopt;
  job.id = first->pid;
  job.command = command_of(job.id);
  return job;
}

}  // namespace

bool RunningJob::involves(int pid) const {
  return std::ranges::any_of(pes, [=](const PeState& pe) {
    if (pe.is_elsewhere()) return false;
    for (int process = pe.pid; process > 1; process = process_stat(process).parent) {
      if (process == pid) return true;
    }
    return false;
  });
}

std::vector<RunningJob> running_jobs() {
  std::vector<RunningJob> jobs;
  std::set<ino_t> seen;
  for (const fs::path& process : entries_of("/proc")) {
    struct stat facts {};
    // The root user can read every process, but it too is shown only its own jobs.
    if (::stat(process.c_str(), &facts) != 0 || facts.st_uid != ::geteuid()) continue;
    for (const fs::path& descriptor : entries_of(process / "fd")) {
      if (!is_status_table(descriptor)) continue;
      const Descriptor file(::open(descriptor.c_str(), O_RDWR | O_CLOEXEC));
      if (!file || ::fstat(file.get(), &facts) != 0 || !seen.insert(facts.st_ino).second) continue;
      if (auto job = read_job(file, facts.st_size)) jobs.push_back(std::move(*job));
    }
  }
  std::ranges::stable_sort(jobs, {}, &RunningJob::id);
  return jobs;
}

}  // namespace oneside
