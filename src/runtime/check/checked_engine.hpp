#pragma once

#include <atomic>
#include <memory>

#include "diagnostics/host_delay_queue.hpp"
#include "runtime/engine.hpp"

namespace oneside {

class GpuEngine;
class Job;
class KernelChecks;

/// The engine of a job under --check. It checks each call against the allocations, and passes it on
/// to the real engine as late as the memory model allows. A stream keeps its calls in order.
class CheckedEngine final : public Engine {
 public:
  /// The job has its heap. `gpu` may be null.
  CheckedEngine(const Job& job, Engine& real, GpuEngine* gpu);
  ~CheckedEngine() override;

  /// Call after the allocation at `from` has been made, resized or freed.
  void heap_changed(const void* from);

  /// While it lives, another thread that enters a collective of the team is an error.
  class TeamClaim {
   public:
    TeamClaim(CheckedEngine& engine, int team, const char* call);
    TeamClaim(const TeamClaim&) = delete;
    TeamClaim& operator=(const TeamClaim&) = delete;
    ~TeamClaim() { user_ = nullptr; }

   private:
    std::atomic<const char*>& user_;
  };

  void put(const Call& call, Remote to, const void* from, size_t bytes, Mode mode) override;
  void get(const Call& call, void* to, Remote from, size_t bytes, Mode mode) override;
  void put_strided(const Call& call, Remote to, Strided strided) override;
  void get_strided(const Call& call, Strided strided, Remote from) override;
  void put_signal(const Call& call, Remote to, const void* from, size_t bytes,
                  const RemoteSignal& signal, Mode mode) override;
  uint64_t atomic(const Call& call, const Atomic& atomic, Remote word) override;
  uint64_t query(const Call& call, Query query, const WaitSet& set, size_t* indices) override;
  void fence(const Call& call) override;
  void quiet(const Call& call) override;
  void collective(const Call& call, int team, const Collective& collective) override;
  void copy(const Call& call, void* to, const void* from, size_t bytes, Mode mode) override {
    real_.copy(call, to, from, bytes, mode);
  }
  void zero(void* address, size_t bytes) override { real_.zero(address, bytes); }

 private:
  using Kind = HostDelayQueue::Kind;
  using Operation = HostDelayQueue::Operation;

  void check(const void* address, size_t bytes) const;
  /// `strided` has this PE's addresses on both sides.
  void prepare_strided(const Strided& strided, int pe);
  /// Has `send(source)` called now or later; if later, `source` is good for as long as it must be.
  void send_or_hold(const Call& call, const Operation& operation, const void* from, size_t bytes,
                    Mode mode, std::function<void(const void*)> send);

  const Job& job_;
  Engine& real_;
  std::vector<std::atomic<const char*>> team_users_;
  std::unique_ptr<KernelChecks> kernels_;
  HostDelayQueue held_;
};

}  // namespace oneside
