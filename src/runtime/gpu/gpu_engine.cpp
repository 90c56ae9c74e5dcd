// A GpuEngine's life and its teams. gpu_transfers.cpp and gpu_collectives.cpp have its calls.

#include "runtime/gpu/gpu_engine.hpp"

#include <algorithm>

#include "collectives/grid_inbox.hpp"
#include "collectives/multicast.hpp"
#include "oneside/primitives/atomic_gate.hpp"
#include "oneside/primitives/atomic_locks.hpp"
#include "oneside/primitives/check_state.hpp"
#include "oneside/primitives/region_table.hpp"
#include "oneside/primitives/step_queue.hpp"
#include "platform/error.hpp"
#include "platform/log.hpp"
#include "runtime/gpu/proxy_copy_queue.hpp"
#include "runtime/module_registry.hpp"
#include "runtime/paths.hpp"

namespace oneside {
namespace {

constexpr const char* kStateName = "oneside_device_state";

constexpr size_t kTeamBytes = TeamArea::bytes(kGpuInboxPackets);

struct alignas(TeamArea) OwnHeader {
  WaitTableClaims claims;
  uint32_t copy_claim;
};

/// Where the parts of the library's own GPU memory begin. Those that a job does not need are empty.
struct OwnLayout {
  OwnLayout(const PathTable& paths, const Teams& all_teams, const Settings& settings) {
    const auto take = [&](bool is_needed, size_t bytes) {
      return std::exchange(end, end + (is_needed ? round_up(bytes, 128) : 0));
    };
    const int pes = static_cast<int>(paths.island().size());
    // All their areas, and then their lists of PEs.
    teams = take(true, all_teams.capacity() * (kTeamBytes + all_teams.list_bytes()));
    grid_inbox = take(pes > 1, GridInbox::bytes(kGridInboxPackets));
    world_inbox = take(pes > 1 && paths.all_mapped(), GridInbox::bytes(2 * kGridInboxPackets));
    regions = take(true, sizeof(RegionTable));
    locks = take(paths.island_atomics() == AtomicAgent::locks, AtomicLocks::bytes(pes));
    gates = take(!paths.all_mapped(), pes * sizeof(AtomicGate));
    fifo = take(!paths.all_mapped(), sizeof(FifoCounters) + FifoMemory::kGpuRingBytes);
    multicast_trial = take(true, kMulticastTrialBytes);
    check = take(settings.check, CheckState::bytes(all_teams.capacity()));
  }

  size_t end = sizeof(OwnHeader);
  size_t teams, grid_inbox, world_inbox, regions, locks, gates, fifo, multicast_trial, check;
};

}  // namespace

GpuEngine::GpuEngine(Bootstrap& bootstrap, Teams& teams, const Settings& settings)
    : teams_(teams),
      device_(bootstrap, settings),
      paths_(find_gpu_paths(bootstrap, settings, device_.handle())),
      most_blocks_(settings.max_blocks != 0 ? std::min<unsigned>(settings.max_blocks, kMostGroups)
                                            : device_.sm_count()),
      is_bound_by_memory_(settings.max_blocks == 0 && device_.has_tried_share() &&
                          device_.sharers() >= std::ssize(paths_.island())),
      arena_(std::make_shared<GpuArena>(bootstrap, paths_, device_.context(), device_.handle(),
                                        OwnLayout(paths_, teams, settings).end)),
      kernels_(device_.waiting_cluster()),
      streams_(allocate_pinned(StreamPool::kPinnedBytes)),
      deferred_(create_stream()) {
  const Arena::Layout& layout = arena_->layout();
  const OwnLayout own(paths_, teams, settings);
  auto* const header = reinterpret_cast<OwnHeader*>(arena_->own());
  state_.my_pe = bootstrap.pe();
  state_.n_pes = bootstrap.n_pes();
  paths_.pack_into(state_);
  state_.stride = static_cast<int64_t>(layout.stride);
  state_.heap = layout.base;
  state_.heap_span = 2 * layout.capacity;
  state_.teams = arena_->own() + own.teams;
  state_.team_bytes = kTeamBytes;
  state_.team_count = teams.capacity();
  grid_inbox_ = reinterpret_cast<GridInbox*>(arena_->own() + own.grid_inbox);
  world_inbox_ = reinterpret_cast<GridInbox*>(arena_->own() + own.world_inbox);
  wait_table_ = allocate_pinned(sizeof(WaitTable));
  state_.wait_table = reinterpret_cast<WaitTable*>(wait_table_.get());
  state_.claims = &header->claims;
  state_.regions = reinterpret_cast<RegionTable*>(arena_->own() + own.regions);
  if (!paths_.all_mapped()) {
    proxy_kernels_ = std::make_unique<ProxyKernels>(device_.waiting_cluster());
    fifo_ = allocate_pinned(sizeof(FifoMemory) +
                            teams.capacity() * StepQueue::bytes(state_.island_size));
    state_.fifo = reinterpret_cast<FifoMemory*>(fifo_.get());
    state_.fifo_counters = reinterpret_cast<FifoCounters*>(arena_->own() + own.fifo);
    state_.gates = reinterpret_cast<AtomicGate*>(arena_->own() + own.gates) + state_.island_rank;
    if (Hardware(settings.assume).may_allow_second_context())
      proxy_context_ = create_copy_context(device_);
    if (!proxy_context_) {
      copy_offer_ = std::static_pointer_cast<CopyOffer>(allocate_pinned_zeros(sizeof(CopyOffer)));
      state_.copy_offer = copy_offer_.get();
      state_.copy_claim = &header->copy_claim;
      state_.visit_shift = 4;
    }
  }
  if (paths_.island_atomics() == AtomicAgent::locks)
    state_.atomic_locks = arena_->own() + own.locks;
  if (settings.check) state_.check = reinterpret_cast<CheckState*>(arena_->own() + own.check);

  zero(arena_->own(), own.end);
  set_up_own_module(kernels_);
  if (proxy_kernels_) set_up_own_module(*proxy_kernels_);
  teams_.bind_gpu(paths_, {[this](int team) { mirror_team(team); },
                           [this](const char* call, int team) {
                             if (multicast_) multicast_->add_team(call, team);
                           }});
  module_registry().open([this](ModuleRegistry::FindState find_state) {
    const ContextScope scope(device_.context());
    const void* const address = find_state();
    if (address != nullptr) write_state(device_address(address), true);
    return address != nullptr;
  });
  if (settings.debug && paths_.island_atomics() == AtomicAgent::locks)
    say(fmt::format("PE {}: atomics are emulated, since some GPUs lack them", bootstrap.pe()));
  // This also keeps every PE from writing to an area before its owner has cleared it.
  if (bootstrap.least(Multicast::is_possible(*this, settings)))
    multicast_ = Multicast::open(bootstrap, teams, *this, arena_->own() + own.multicast_trial);
  if (settings.debug && multicast_ && paths_.island().size() > 1)
    say(fmt::format("PE {}: its island has multicast", bootstrap.pe()));
}

GpuEngine::~GpuEngine() {
  teams_.unbind_gpu();
  module_registry().close([this](ModuleRegistry::FindState find_state) {
    try {
      const ContextScope scope(device_.context());
      if (const void* const address = find_state()) write_state(device_address(address), false);
    } catch (const Error&) {
      return false;  // The program has reset the device, or is exiting; the state is gone with it.
    }
    return true;
  });
}

void GpuEngine::use_nic(const NicState& nic) {
  state_.nic = nic;
  paths_.give_atomics_to_nics();
  set_up_own_module(*proxy_kernels_);
  module_registry().refill();
}

void GpuEngine::use_lanes() {
  const uint32_t set = 1;
  copy({}, &state_.fifo_counters->has_lanes, &set, sizeof set, Mode::blocking);
}

void GpuEngine::write_state(CUdeviceptr address, bool joining) {
  DeviceState state = joining ? state_ : DeviceState{};
  state.abi = kDeviceAbi;
  copy({}, reinterpret_cast<void*>(address), &state, sizeof state, Mode::blocking);
}

/// Its ABI is not read back, since a first copy to pageable memory takes milliseconds.
void GpuEngine::set_up_own_module(const KernelModule& kernels) {
  const ContextScope scope(device_.context());
  CUdeviceptr address = 0;
  check_cuda(cuda().cuModuleGetGlobal(&address, nullptr, kernels.module(), kStateName),
             "look into Oneside's kernels");
  write_state(address, true);
}

void GpuEngine::write_named_state(CUresult found, CUdeviceptr address, bool joining) {
  if (found == CUDA_ERROR_NOT_FOUND) {
    fail(Errc::invalid_argument, "the module has no {}; compile it with Oneside's nvshmem.h",
         kStateName);
  }
  check_cuda(found, "look into the module");
  int abi = 0;
  copy({}, &abi, reinterpret_cast<void*>(address), sizeof abi, Mode::blocking);
  require_device_abi(abi);
  write_state(address, joining);
}

void GpuEngine::set_up_module(CUmodule module, bool joining) {
  const ContextScope scope(device_.context());
  CUdeviceptr address = 0;
  const CUresult found = cuda().cuModuleGetGlobal(&address, nullptr, module, kStateName);
  write_named_state(found, address, joining);
}

void GpuEngine::set_up_module(CUlibrary library, bool joining) {
  const ContextScope scope(device_.context());
  CUdeviceptr address = 0;
  const CUresult found = cuda().cuLibraryGetGlobal(&address, nullptr, library, kStateName);
  write_named_state(found, address, joining);
}

void GpuEngine::flush_delayed(const Call& call) {
  submit(call, Mode::blocking,
         [&](CUstream stream) { launch(kernels_.flush_delayed, 1, 1, stream, state_.check); });
}

void GpuEngine::drain() {
  try {
    const ContextScope scope(device_.context());
    cuda().cuCtxSynchronize();
  } catch (const Error&) {
    return;  // A context that is gone or broken has nothing left running.
  }
}

std::vector<AtomicGate*> GpuEngine::gates_to_me() const {
  std::vector<AtomicGate*> gates;
  const Symmetric mine{reinterpret_cast<char*>(state_.gates), state_.stride};
  for (const int pe : paths_.island())
    gates.push_back(reinterpret_cast<AtomicGate*>(mine.at(paths_[pe].distance)));
  return gates;
}

TeamArea* GpuEngine::area(int team) const {
  return reinterpret_cast<TeamArea*>(state_.teams + team * kTeamBytes);
}

int GpuEngine::owner_of(const void* address) const {
  const size_t team = (address_of(address) - address_of(state_.teams)) / kTeamBytes;
  return team < static_cast<size_t>(state_.team_count) ? static_cast<int>(team) : kNoTeam;
}

void GpuEngine::mirror_team(int team) {
  if (team >= kFirstMadeTeam) has_several_teams_ = true;
  if (multicast_) multicast_->remove_team(team);
  TeamArea fresh{};
  const std::vector<uint16_t> pes =
      teams_.describe_on_gpu(team, fresh, {state_.stride, kTeamBytes, kGpuInboxPackets});
  char* const list = state_.teams + state_.team_count * kTeamBytes + team * teams_.list_bytes();
  fresh.list.pes = reinterpret_cast<uint16_t*>(list);
  submit({}, Mode::blocking, [&](CUstream stream) {
    if (!pes.empty()) enqueue_copy(stream, list, pes.data(), std::span(pes).size_bytes());
    enqueue_copy(stream, area(team), &fresh, sizeof fresh);
    check_cuda(cuda().cuMemsetD8Async(device_address(area(team) + 1), 0, kTeamBytes - sizeof fresh,
                                      stream),
               "clear a team's inboxes");
  });
}

}  // namespace oneside
