// A GpuEngine's collectives: the choice of their kernels and grids.

#include <algorithm>

#include "collectives/multicast.hpp"
#include "oneside/primitives/step_queue.hpp"
#include "platform/error.hpp"
#include "runtime/gpu/gpu_engine.hpp"
#include "runtime/gpu/kernel_launch.hpp"

namespace oneside {
namespace {

constexpr unsigned kWarp = 32;
/// The collectives of this many teams can wait at once, with half of each SM left to the program.
constexpr unsigned kBusyTeams = 16;

}  // namespace

bool GpuEngine::multicasts(int team, const Collective& collective, int phase) const {
  return multicast_ &&
         gains_from_multicast(collective, teams_.members(team), phase,
                              [&](const void* address, size_t bytes) {
                                return multicast_->find(team, address, bytes) != nullptr;
                              });
}

unsigned GpuEngine::blocks_for(const Collective& collective, int members) const {
  const size_t touched = collective.kind == CollectiveKind::allreduce ? collective.bytes / members
                         : collective.reduces()                       ? collective.bytes
                                                                      : collective.bytes * members;
  // A thread's four loads in flight take the time of one, and each further block is waited for.
  constexpr size_t kBlockBytes = 4 * sizeof(Vector) * kKernelThreads;
  // A reduction of many members moves each of those bytes many times, all through one SM.
  const size_t passes = collective.kind == CollectiveKind::allreduce ? 2 * members
                        : collective.reduces()                       ? members + 1
                                                                     : 1;
  const size_t useful =
      std::max(divide_up<size_t>(touched + 1, kBlockBytes), touched * passes / (4 * kBlockBytes));
  // In a multiple of the members, no block has to copy to two of them.
  const auto in_whole_rounds = [&](size_t wanted) {
    const auto blocks = static_cast<unsigned>(std::min<size_t>(wanted, kMostGroups));
    if (collective.reduces()) return blocks;
    return blocks < static_cast<unsigned>(members) ? std::min<unsigned>(members, most_blocks_)
                                                   : blocks - blocks % members;
  };
  // Where memory and not a link is the limit, many short blocks keep uneven SMs all busy.
  constexpr size_t kShortBlockBytes = 256 * KiB;
  const size_t moved = collective.reduces() ? touched * members : touched;
  if (is_bound_by_memory_ && moved >= 4 * kShortBlockBytes * most_blocks_ && moved >= 32 * MiB)
    return in_whole_rounds(std::min(useful, moved / kShortBlockBytes));
  return useful >= most_blocks_ ? most_blocks_ : in_whole_rounds(useful);
}

void GpuEngine::barrier(const Call& call, int team, const Collective& collective) {
  const ContextScope scope(device_.context());
  CollectiveLaunch barrier{area(team), collective, 0};
  if (call.on_stream)
    return launch(kernels_.barrier, 1, kWarp, static_cast<CUstream>(call.stream), barrier);
  const StreamPool::Lease lease(streams_);
  barrier.done = lease.arm();
  launch(kernels_.barrier, 1, kWarp, lease.stream(), barrier);
  lease.await();
}

/// Makes a first phase try the GridInbox, if sending its bytes twice costs less than two fenced
/// handshakes. Members need not agree on that.
bool GpuEngine::offer_grid(CollectiveLaunch& phase, int members, bool has_multicast) const {
  if (members == 1 || members > kRadix) return false;
  const GridPlan plan = GridPlan::of(phase.call, members);
  // GPUs without native atomics are linked by PCIe, which has a tenth of NVLink's rate. Multicast
  // moves less than half of the packets' bytes.
  const bool bytes_are_dear = has_multicast || paths_.island_atomics() == AtomicAgent::locks;
  if (plan.sent_bytes(members) > kMostGridBytes / (bytes_are_dear ? 8 : 1)) return false;
  // With a row for each warp, more blocks would only take longer to start.
  const unsigned least_rows = std::max(1U, kKernelThreads / kWarp / members);
  // With several teams a larger grid takes a second launch, so a warp is given up to eight rows.
  const unsigned few = divide_up(most_blocks_, kBusyTeams);
  const bool stays_small = has_several_teams_ && plan.rows <= 8 * least_rows * few;
  const unsigned rows = divide_up(plan.rows, stays_small ? few : most_blocks_);
  phase.grid =
      GridCall::of(grid_inbox_, kGridInboxPackets, plan, members, std::max(rows, least_rows));
  phase.blocks = phase.grid.groups();
  return true;
}

/// A grid that waits for its peers can keep out another team's, which the peers may have begun
/// with. So a grid starts only once a single warp has seen every member arrive, if there are
/// several teams or it has more blocks than SMs. One that sends packets with few blocks need not.
void GpuEngine::launch_phase(Kernel kernel, CUstream stream, CollectiveLaunch phase) const {
  const unsigned few = phase.grid.inbox != nullptr ? divide_up(most_blocks_, kBusyTeams) : 0;
  if (phase.blocks > (has_several_teams_ ? few : most_blocks_) &&
      !is_local_phase(phase.call, phase.phase)) {
    launch(
        kernels_.await_members, 1, kWarp, stream,
        CollectiveLaunch{.area = phase.area, .call = phase.call, .phase = 0, .grid = phase.grid});
    phase.members_have_come = true;
    kernel.in_pairs = false;
  }
  phase.lets_next_start = device_.has_own_sms();
  launch(kernel, phase.blocks, kKernelThreads, stream, phase);
}

void GpuEngine::collective(const Call& call, int team, const Collective& collective) {
  const bool spans_islands = teams_.spans_heap_islands(team);
  if (!collective.moves_data() && !spans_islands) return barrier(call, team, collective);
  const Members members = teams_.members(team);
  submit(call, Mode::blocking, [&](CUstream stream) {
    Collective reachable = collective;
    const bool reads_source =
        collective.moves_data() &&
        (collective.kind != CollectiveKind::broadcast || collective.root == members.rank);
    if (reads_source && !kernels_reach(collective.source.local)) {
      if (collective.scatters()) {
        fail(Errc::invalid_argument,
             "the GPU cannot read the source; pass symmetric, device or pinned memory");
      }
      // This PE's own part of the destination is where these bytes end up anyway.
      reachable.source.local =
          collective.dest.local + (collective.gathers() ? members.rank * collective.bytes : 0);
      enqueue_copy(stream, reachable.source.local, collective.source.local, collective.bytes);
    }
    if (spans_islands) {
      // They wait for peers, so they leave room for the program and for other teams' collectives.
      if (team != kWorldTeam && collective.moves_data()) has_several_teams_ = true;
      const auto blocks = static_cast<unsigned>(
          std::min<size_t>({1 + collective.bytes / (4 * StepQueue::kLeastPartBytes),
                            divide_up(most_blocks_, has_several_teams_ ? kBusyTeams : 2U),
                            StepQueue::kMostWorkers}));
      return launch(proxy_kernels_->collectives.serving(collective), blocks,
                    collective.moves_data() ? kKernelThreads : kWarp, stream,
                    WorkerLaunch{area(team), reachable, team, blocks});
    }
    const Kernel kernel = kernels_.collectives.serving(collective);
    if (teams_.runs_as_ll(team, collective)) {
      const size_t packets = divide_up(collective.bytes, sizeof(Vector)) * members.size;
      const auto threads = std::min<size_t>(round_up(packets, kWarp) + kWarp, kKernelThreads);
      return launch(kernel, 1, threads, stream,
                    CollectiveLaunch{.area = area(team),
                                     .call = reachable,
                                     .phase = kLLCollective,
                                     .lets_next_start = device_.has_own_sms()});
    }
    if (team != kWorldTeam) has_several_teams_ = true;
    for (int phase = 0; phase < phases_of(collective, members.size); ++phase) {
      CollectiveLaunch next{area(team), reachable, phase, blocks_for(collective, members.size)};
      const bool has_multicast = multicasts(team, reachable, phase);
      if (phase == 0 && offer_grid(next, members.size, has_multicast)) {
        launch_phase(kernels_.on_grid.serving(collective), stream, next);
      } else {
        launch_phase(has_multicast ? multicast_->kernels().collective : kernel, stream, next);
      }
    }
  });
}

}  // namespace oneside
