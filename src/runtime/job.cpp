#include "runtime/job.hpp"

#include <algorithm>

#include "bootstrap/pmix_client.hpp"
#include "heap/host_arena.hpp"
#include "topology/gpus.hpp"
#include "topology/resources.hpp"
#include "platform/error.hpp"
#include "platform/log.hpp"
#include "runtime/check/checked_engine.hpp"
#include "runtime/cpu_engine.hpp"
#include "diagnostics/lookout.hpp"
#include "diagnostics/watchdog.hpp"
#include "runtime/enrolment.hpp"
#include "runtime/network_engine.hpp"

#if ONESIDE_WITH_CUDA
#include "runtime/gpu/gpu_network_engine.hpp"
#endif

namespace oneside {
namespace {

/// Settles what the PEs must have in common, and returns the settings that the job runs under.
Settings settle(Meeting& meeting, Memory memory, Settings settings) {
  struct Terms {
    size_t heap_limit;
    int max_teams;
    Memory memory;
    int check;
  };
  const Terms mine{settings.heap_limit, settings.max_teams, memory, settings.check};
  for (const Terms& theirs : meeting.allgather(mine)) {
    if (theirs.memory != memory) {
      fail(Errc::invalid_argument,
           "some PEs want a GPU heap and some a host heap; set ONESIDE_CPU alike on all");
    }
    if (theirs.heap_limit != 0 &&
        (settings.heap_limit == 0 || theirs.heap_limit < settings.heap_limit)) {
      settings.heap_limit = theirs.heap_limit;
    }
    settings.max_teams = std::max(settings.max_teams, theirs.max_teams);
    settings.check = settings.check || theirs.check != 0;
  }
  const auto on_my_cpus = std::ranges::count(meeting.machine().allgather(first_cpu()), first_cpu());
  // The program and the proxy each want a CPU, and a proxy that polls without one is only in the
  // way.
  const int pollers = meeting.n_islands() > 1 ? 2 : 1;
  if (memory == Memory::host && pollers * on_my_cpus > usable_cpus()) settings.proxy_spin = {};
  Waiter::set_crowded(on_my_cpus > usable_cpus());
  return settings;
}

void introduce(const Ticket& ticket, const Settings& settings) {
  if (settings.debug)
    say(fmt::format("PE {} of {}: started by {}", ticket.pe, ticket.n_pes, ticket.origin));
  if (ticket.pe != 0) return;
  if (settings.print_version || settings.print_info) say("version " ONESIDE_RELEASE);
  if (settings.print_info) say("settings:\n" + settings_listing(settings));
  point_out_misspelt_settings();
}

}  // namespace

Job::Job(Memory memory, const Ticket& ticket, const Settings& settings)
    : my_pe_(ticket.pe),
      n_pes_(ticket.n_pes),
      memory_(memory),
      meeting_(ticket, settings.init_timeout, settings.network ? 1 : settings.island_size),
      settings_(settle(meeting_, memory, settings)),
      teams_(meeting_, settings_.max_teams, ticket.node_size) {
  first_mapped_ = meeting_.island().pes().front();
  mapped_count_ = meeting_.island().size();
  introduce(ticket, settings_);
  watchdog_ = std::make_unique<Watchdog>(*this);
  meeting_.record_waits([this] {
    const char* const call = *last_collective() != '\0' ? last_collective() : "init";
    return std::make_shared<network::RecordedWait>(
        awaiting_other(*this, call, "the other PEs to answer"));
  });
  if (mapped_count_ != n_pes_) {
    host_network_ = std::make_unique<Network>(*this);
    teams_.connect(*host_network_);
  }
  if (memory == Memory::host) {
    real_engine_ = std::make_unique<CpuEngine>(teams_);
    heap_network_ = host_network_.get();
    if (host_network_)
      network_engine_ = std::make_unique<NetworkEngine>(*this, *real_engine_, *host_network_);
    open_heap(std::make_shared<HostArena>(meeting_));
    return;
  }
  const GpuSurvey survey = survey_gpus();
  if (survey.gpus.empty()) {
    fail(Errc::unsupported,
         "no GPU: {}; for a heap in host memory use `oneside run --cpu` or set ONESIDE_CPU=1",
         survey.why_none);
  }
#if ONESIDE_WITH_CUDA
  // Binding is collective, so a PE that has a context must not start it while another has none.
  if (std::ranges::min(meeting_.allgather(int{has_cuda_context()})) != 0) bind("init");
#endif
}

Job::~Job() = default;

void Job::bind([[maybe_unused]] const char* call) {
  if (memory_ == Memory::host) return;
  if (bound()) return enrolment().retry();
#if ONESIDE_WITH_CUDA
  fill_standard_streams();
  const Blocked blocked(*this, call,
                        "every PE to set up its GPU, at its first allocation or barrier");
  auto gpu = std::make_unique<GpuEngine>(meeting_, teams_, settings_);
  gpu_ = gpu.get();
  real_engine_ = std::move(gpu);
  if (host_network_) {
    gpu_network_ = open_gpu_network(*this, *gpu_);
    heap_network_ = gpu_network_.get();
    network_engine_ = std::make_unique<GpuNetworkEngine>(*this, *gpu_, *gpu_network_);
  }
  open_heap(gpu_->arena());
  watchdog_->watch(*gpu_);
#endif
}

bool Job::atomics_are_emulated() const {
#if ONESIDE_WITH_CUDA
  if (gpu() != nullptr) return gpu_->atomics_are_emulated();
#endif
  return false;
}

void Job::open_heap(const std::shared_ptr<Arena>& arena) {
  arena_ = arena;
  heap_.emplace(*arena, settings_.heap_limit, settings_.check);
  heap_start_ = {arena->layout().base, static_cast<int64_t>(arena->layout().stride)};
  engine_ = real_engine_.get();
  if (heap_network_ != nullptr) {
    const size_t span = (gpu_ != nullptr ? 2 : 1) * arena->layout().capacity;
    heap_network_->proxy().set_segment(network::Segment::heap, {heap_start_.local, span});
    engine_ = network_engine_.get();
  }
  if (settings_.check) {
    checked_ = std::make_unique<CheckedEngine>(*this, *engine_, gpu_);
    engine_ = checked_.get();
  }
  bound_.store(true, std::memory_order_release);
  if (my_pe_ == 0 && settings_.symmetric_size > heap_->capacity()) {
    say(fmt::format("a symmetric size of {} was asked for, but each heap can grow only to {}",
                    format_size(settings_.symmetric_size), format_size(heap_->capacity())));
  }
}

void Job::meet(const char* call, CollectiveKind kind, size_t value, int detail) {
  note_collective(call);
  std::optional<CheckedEngine::TeamClaim> claim;
  if (checked_) claim.emplace(*checked_, kWorldTeam, call);
  if (bound()) engine_->quiet({call});
  teams_.run(kWorldTeam, {.kind = kind, .bytes = value, .root = detail, .call = call});
}

void Job::complete_operations(const char* call) {
#if ONESIDE_WITH_CUDA
  // The program's kernels may still be using a peer's memory.
  if (gpu() != nullptr) {
    const Blocked blocked(*this, call, "this PE's kernels and streams to finish");
    gpu()->drain();
  }
#endif
  if (bound()) engine_->quiet({call});
}

void Job::expect_departures() {
  if (host_network_) host_network_->proxy().expect_departures();
  if (gpu_network_) gpu_network_->proxy().expect_departures();
}

void Job::finish(const char* call) {
  complete_operations(call);
  leave_pmix_server_early();
  meet(call, CollectiveKind::finalize);
  expect_departures();
  // No PE may close its connections while another still needs them.
  if (host_network_) meeting_.allgather(char{});
  watchdog_->stand_down();
}

}  // namespace oneside
