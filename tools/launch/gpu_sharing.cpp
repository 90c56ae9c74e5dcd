#include "launch/gpu_sharing.hpp"

#include <algorithm>
#include <sstream>

#include "launch/linked_libraries.hpp"
#include "launch/mps_share.hpp"
#include "launch/process_tree.hpp"
#include "launch/share_trial.hpp"
#include "platform/log.hpp"
#include "topology/hardware.hpp"

namespace oneside {
namespace {

using namespace std::chrono_literals;

/// The hardware queues that an MPS server has for all its clients' contexts, with every driver.
constexpr int kMpsQueues = 96;
/// What a context has without MPS. With it the default is 2.
constexpr int kUsualQueues = 8;

struct VisibleGpu {
  std::string uuid;
  int sm_count = 0;
  int driver_version = 0;
  int capability = 0;
};

/// Asks in a child, because the driver keeps the MPS variables that it first saw.
std::vector<VisibleGpu> visible_gpus(int interrupt) {
  const Captured answer = capture(
      [] {
        const GpuSurvey survey = survey_gpus();
        for (const Gpu& gpu : survey.gpus) {
          ::dprintf(STDOUT_FILENO, "%s %d %d %d\n", gpu.uuid.c_str(), gpu.sm_count,
                    survey.driver_version, gpu.capability);
        }
      },
      Deadline::after(120s), interrupt);
  std::vector<VisibleGpu> gpus;
  std::istringstream lines(answer.output);
  for (std::string line; std::getline(lines, line);) {
    if (!line.starts_with("GPU-")) continue;
    VisibleGpu& gpu = gpus.emplace_back();
    std::istringstream(line) >> gpu.uuid >> gpu.sm_count >> gpu.driver_version >> gpu.capability;
  }
  return gpus;
}

/// A daemon numbers the GPUs that it sees from 0, so its clients would apply a list of numbers a
/// second time. UUIDs mean the same to both.
void name_visible_gpus_by_uuid(const std::vector<VisibleGpu>& gpus) {
  constexpr const char* name = "CUDA_VISIBLE_DEVICES";
  const char* const visible = std::getenv(name);
  if (visible == nullptr || std::string_view(visible).starts_with("MIG-")) return;
  std::string list;
  for (const VisibleGpu& gpu : gpus) list += (list.empty() ? "" : ",") + gpu.uuid;
  set_variables({{name, list}});
}

/// Streams that share a hardware queue wait for each other, so collectives that the PEs enqueue on
/// them in different orders would deadlock.
void give_queues(int pes_per_gpu, const Settings& settings) {
  const bool has_proxies =
      settings.network || settings.island_size != 0 || Hardware(settings.assume).limits_access();
  const int queues = std::min(kMpsQueues / (pes_per_gpu * (has_proxies ? 2 : 1)), kUsualQueues);
  if (queues > 2) ::setenv("CUDA_DEVICE_MAX_CONNECTIONS", std::to_string(queues).c_str(), 0);
}

/// From Hopper on, a cluster of blocks may take eight SMs, and shares that are no multiple of that
/// can pass a trial and yet leave a late PE short: eight of 10 SMs do on an H100 and an H200.
bool is_whole_groups(int capability, int sms) {
  constexpr int kGroupSms = 8;
  return capability < 90 || sms < kGroupSms || sms % kGroupSms == 0;
}

/// The largest percentage up to `share` that is safe on all `gpus`.
int safe_share(const std::vector<VisibleGpu>& gpus, int share, bool for_cublas) {
  const auto suits = [&](const VisibleGpu& gpu) {
    const int sms = gpu.sm_count * share / 200 * 2;  // MPS deals out pairs.
    return is_whole_groups(gpu.capability, sms) &&
           (!for_cublas || suits_cublas(gpu.capability, sms));
  };
  while (!std::ranges::all_of(gpus, suits)) --share;
  return share;
}

/// Within its share, one PE's waiting kernel cannot keep another's from starting. Throws if no
/// shares fit together.
void give_shares(const Mps& mps, const std::vector<VisibleGpu>& gpus, int n_pes, bool for_cublas,
                 int interrupt) {
  if (std::getenv(kShareVariable) != nullptr) return;
  const int count = static_cast<int>(gpus.size());
  int share = 100;
  for (int i = 0; i < count; ++i) {
    const SharedGpu gpu{i, gpus[i].sm_count,
                        fmt::format("{}-{}", gpus[i].uuid, gpus[i].driver_version),
                        (n_pes - i + count - 1) / count};
    if (gpu.clients > 1) share = std::min(share, largest_share(mps, gpu, interrupt));
    if (share == 0) {
      fail(Errc::unsupported, "no {} shares fit on GPU {} together; set {} to insist on one",
           gpu.clients, i, kShareVariable);
    }
  }
  share = safe_share(gpus, share, for_cublas);
  set_variables(
      {{kShareVariable, std::to_string(share)}, {"ONESIDE_MPS_SHARE", std::to_string(share)}});
}

}  // namespace

GpuSharing share_gpus(int n_pes, const std::string& program, const Settings& settings,
                      JobDirectory& directory, int interrupt) {
  if (n_pes == 1) return {n_pes};
  const std::vector<VisibleGpu> visible = visible_gpus(interrupt);
  const int gpus = static_cast<int>(visible.size());
  if (gpus == 0) return {n_pes};
  GpuSharing sharing{std::min(n_pes, gpus), Mps::find_running(interrupt)};
  if (n_pes <= gpus || (!sharing.mps && !settings.mps)) return sharing;

  const int pes_per_gpu = (n_pes + gpus - 1) / gpus;
  const bool for_cublas = settings.mps_cublas == Choice::automatic
                              ? may_use_cublas(program)
                              : settings.mps_cublas == Choice::on;
  const bool was_running = sharing.mps.has_value();
  try {
    if (pes_per_gpu > kMostMpsClients) {
      fail(Errc::unsupported, "it takes {} PEs on a GPU, not {}", kMostMpsClients, pes_per_gpu);
    }
    if (!was_running) {
      name_visible_gpus_by_uuid(visible);
      sharing.mps = Mps::start(directory.make(), interrupt);
    }
    give_shares(*sharing.mps, visible, n_pes, for_cublas, interrupt);
    give_queues(pes_per_gpu, settings);
    set_variables(sharing.mps->variables());
  } catch (const std::exception& error) {
    if (readable(interrupt)) return sharing;
    if (was_running) {
      fail(Errc::invalid_argument,
           "cannot use the MPS daemon that is running ({}); start fewer PEs, or stop it",
           error.what());
    }
    say(fmt::format("cannot start MPS ({}); PEs will take turns on the GPU, which is slow",
                    error.what()));
    if (const std::optional<Mps> unused = std::exchange(sharing.mps, std::nullopt)) {
      unused->quit(Deadline::after(5s));
      kill_descendants();
    }
  }
  return sharing;
}

}  // namespace oneside
