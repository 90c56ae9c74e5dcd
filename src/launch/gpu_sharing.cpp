#include "launch/gpu_sharing.hpp"

#include <sstream>

#include "node/gpus.hpp"
#include "platform/log.hpp"

namespace oneside {
namespace {

using namespace std::chrono_literals;

/// The clients that an MPS server takes on one GPU, with every driver since Volta.
constexpr int kMostMpsClients = 48;

/// Asks in a child, because the driver keeps the MPS settings that it first saw.
std::vector<std::string> gpu_uuids(int interrupt) {
  const Captured survey = capture(
      [] {
        for (const Gpu& gpu : survey_gpus().gpus)
          ::dprintf(STDOUT_FILENO, "%s\n", gpu.uuid.c_str());
      },
      Deadline::after(120s), interrupt);
  std::vector<std::string> uuids;
  std::istringstream lines(survey.output);
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with("GPU-")) uuids.push_back(line);
  }
  return uuids;
}

/// A daemon numbers the GPUs that it sees from 0, so its clients would apply a list of numbers a
/// second time. UUIDs mean the same to both.
void name_visible_gpus_by_uuid(const std::vector<std::string>& uuids) {
  constexpr const char* name = "CUDA_VISIBLE_DEVICES";
  const char* const visible = std::getenv(name);
  if (visible == nullptr || std::string_view(visible).starts_with("MIG-")) return;
  std::string list;
  for (const std::string& uuid : uuids) list += (list.empty() ? "" : ",") + uuid;
  set_variables({{name, list}});
}

}  // namespace

GpuSharing share_gpus(int n_pes, bool may_start_mps, JobFolder& folder, int interrupt) {
  if (n_pes == 1) return {n_pes};
  const std::vector<std::string> uuids = gpu_uuids(interrupt);
  const int gpus = static_cast<int>(uuids.size());
  if (gpus == 0) return {n_pes};
  GpuSharing sharing{std::min(n_pes, gpus), Mps::find_running(interrupt)};
  if (n_pes <= gpus) return sharing;

  const int pes_per_gpu = (n_pes + gpus - 1) / gpus;
  if (sharing.mps && pes_per_gpu > kMostMpsClients) {
    fail(Errc::invalid_argument,
         "the MPS daemon that is running takes {} PEs on a GPU; start at most {}, or stop it",
         kMostMpsClients, kMostMpsClients * gpus);
  }
  if (!sharing.mps && may_start_mps) {
    try {
      if (pes_per_gpu > kMostMpsClients) {
        fail(Errc::unsupported, "it takes {} PEs on a GPU, not {}", kMostMpsClients, pes_per_gpu);
      }
      name_visible_gpus_by_uuid(uuids);
      sharing.mps = Mps::start(folder.make(), interrupt);
    } catch (const std::exception& error) {
      if (readable(interrupt)) return sharing;
      say(fmt::format("cannot start MPS ({}); PEs will take turns on the GPU, which is slow",
                      error.what()));
    }
  }
  if (sharing.mps) {
    set_variables(sharing.mps->variables());
    // Within its share, one PE's waiting kernel cannot keep another's from starting.
    ::setenv("CUDA_MPS_ACTIVE_THREAD_PERCENTAGE", std::to_string(100 / pes_per_gpu).c_str(), 0);
  }
  return sharing;
}

}  // namespace oneside
