#pragma once

#include <atomic>

#include "diagnostics/job_view.hpp"
#include "heap/gpu_arena.hpp"
#include "oneside/primitives/copy_offer.hpp"
#include "oneside/primitives/device_state.hpp"
#include "oneside/primitives/fifo.hpp"
#include "runtime/engine.hpp"
#include "runtime/gpu/device.hpp"
#include "runtime/gpu/kernels.hpp"
#include "runtime/gpu/multicast.hpp"
#include "runtime/gpu/stream_pool.hpp"
#include "runtime/teams.hpp"

namespace oneside {

struct CollectiveLaunch;
struct GridInbox;

/// A job's GPU: it owns the memory and the state that kernels see, and turns host and stream calls
/// into copies and launches. A stream call only enqueues, so CUDA graphs can capture it. A host
/// call's transfers use the copy engine, so they get through while a kernel fills the GPU.
class GpuEngine final : public MappedEngine, public GpuView {
 public:
  /// Collective.
  GpuEngine(Bootstrap& bootstrap, Teams& teams, const Settings& settings);
  ~GpuEngine() override;

  const std::shared_ptr<GpuArena>& arena() const { return arena_; }
  const Device& device() const { return device_; }
  const PathTable& paths() const { return paths_; }
  WaitTable& wait_table() const override { return *state_.wait_table; }
  /// Null if the job has none.
  Multicast* multicast() const { return multicast_.get(); }
  TeamArea* area(int team) const;
  /// The team whose area on the GPU holds `address`, or kNoTeam.
  int owner_of(const void* address) const;

  /// Gives the job to a module that the program loaded itself, or takes it away.
  void set_up_module(CUmodule module, bool joining);
  void set_up_module(CUlibrary library, bool joining);

  /// Lets kernels reach pageable memory for as long as the result lives; null if they already can.
  std::shared_ptr<void> pin(void* address, size_t bytes);

  /// Zeros that kernels reach. They are not the driver's, and so outlast cudaDeviceReset.
  std::shared_ptr<char> allocate_pinned(size_t bytes);

  /// On the GPU; null unless the job runs with checks.
  CheckState* check_state() const { return state_.check; }
  /// Delivers what checked kernels have held back.
  void flush_delayed(const Call& call);

  /// The proxy's own context; null if there is no proxy, or the GPU allows no second context.
  const std::shared_ptr<CUctx_st>& proxy_context() const { return proxy_context_; }
  /// In that last case, how kernels copy for the proxy.
  CopyOffer* copy_offer() const { return copy_offer_.get(); }
  const ProxyKernels& proxy_kernels() const { return *proxy_kernels_; }

  /// Where kernels post to the proxy; null if every PE is mapped.
  FifoMemory* fifo() const { return state_.fifo; }
  char* gpu_ring() const { return state_.fifo_counters->gpu_ring(); }
  FifoCounters* fifo_counters() const { return state_.fifo_counters; }
  /// Has kernels post to the NIC, before any has run.
  void use_nic(const NicState& nic);
  /// Tells kernels that the program has queue pairs that are separate.
  void use_lanes();
  /// On each GPU of the island, the gate to this PE's words.
  std::vector<AtomicGate*> gates_to_me() const;
  /// Enqueue kernels that post there, in the order of the stream.
  void post(const Call& call, const Request& request);
  void post(const Call& call, RequestKind kind, const Strided& strided, int pe);
  bool kernels_reach(const void* address) const;
  /// Waits for the stream of `call`.
  void finish_stream(const Call& call);

  void drain() override;

  void copy(const Call& call, void* to, const void* from, size_t bytes, Mode mode) override;
  void copy_on_device(const Call& call, void* to, const void* from, size_t bytes) override;
  void copy_strided(const Call& call, const Strided& strided) override;
  void put_signal(const Call& call, Remote dest, const void* from, size_t bytes,
                  const RemoteSignal& remote_signal, Mode mode) override;
  uint64_t atomic(const Call& call, const Atomic& atomic, Remote target) override;
  uint64_t query(const Call& call, Query query, const WaitSet& set, size_t* indices) override;
  void quiet(const Call& call) override;
  void quiet_unfenced(const Call& /*call*/) override { finish_deferred(); }
  void collective(const Call& call, int team, const Collective& collective) override;
  void zero(void* address, size_t bytes) override;

 private:
  /// Calls `enqueue` with the stream that `call` runs on, and waits if the call does.
  template <class Enqueue>
  void submit(const Call& call, Mode mode, Enqueue enqueue) {
    const ContextScope scope(device_.context());
    if (call.on_stream) return enqueue(static_cast<CUstream>(call.stream));
    if (mode == Mode::nbi) {
      enqueue(deferred_.get());
      ++deferred_calls_;
      return;
    }
    const StreamPool::Lease lease(streams_);
    enqueue(lease.stream());
    finish(lease.stream());
  }

  /// Completes the host calls that did not block.
  void finish_deferred();
  static void enqueue_copy(CUstream stream, void* to, const void* from, size_t bytes);
  void enqueue_update(const Call& call, CUstream stream, const Atomic& atomic, Remote word) const;
  bool is_in_heaps(const void* address) const;
  bool write_and_wait(const StreamPool::Lease& lease, const Atomic& set, void* word) const;
  void barrier(const Call& call, int team, const Collective& collective);
  bool offer_grid(Kernel kernel, CollectiveLaunch& phase, int members, bool has_multicast) const;
  bool fills_share(Kernel kernel) const;
  unsigned most_waiting_blocks(Kernel kernel, unsigned with_one_team) const;
  bool is_crowded(int team) const;
  void launch_phase(Kernel kernel, CUstream stream, CollectiveLaunch phase) const;
  void launch_between_barriers(CUstream stream, CollectiveLaunch phase) const;
  void launch_workers(CUstream stream, int team, const Collective& collective);
  void launch_ll(CUstream stream, int team, const Collective& collective, int members) const;
  void launch_large(CUstream stream, int team, const Collective& collective,
                    const Members& members);
  uint64_t poll(Query query, const WaitSet& set, size_t* indices);
  void mirror_team(int team);
  void set_up_own_module(const KernelModule& kernels);
  void write_state(CUdeviceptr address, bool joining);
  void write_named_state(CUresult found, CUdeviceptr address, bool joining);
  bool multicasts(int team, const Collective& collective, int phase) const;
  unsigned blocks_for(const Collective& collective, int members) const;

  Teams& teams_;
  Device device_;
  PathTable paths_;
  unsigned most_blocks_;
  /// The island shares one GPU, with SMs for each PE that the library is free to use.
  bool is_bound_by_memory_;
  std::shared_ptr<GpuArena> arena_;
  Kernels kernels_;
  std::unique_ptr<ProxyKernels> proxy_kernels_;  ///< Null if every PE is mapped.
  DeviceState state_{};
  StreamPool streams_;
  std::shared_ptr<char> wait_table_;
  std::shared_ptr<char> fifo_;
  std::shared_ptr<CUctx_st> proxy_context_;
  std::shared_ptr<CopyOffer> copy_offer_;
  GridInbox* grid_inbox_ = nullptr;
  GridInbox* world_inbox_ = nullptr;  ///< That team's own; the others share `grid_inbox_`.
  /// Whether the program has made a team, or has used any but the world.
  std::atomic<bool> has_several_teams_ = false;
  /// Carries the host calls that complete at quiet.
  OwnedStream deferred_;
  std::atomic<uint64_t> deferred_calls_ = 0;
  std::atomic<uint64_t> deferred_done_ = 0;
  std::unique_ptr<Multicast> multicast_;
};

}  // namespace oneside
