#pragma once

#include <condition_variable>
#include <thread>

#include "runtime/gpu/gpu_engine.hpp"
#include "transport/update_batch.hpp"

namespace oneside {

/// Launches the kernel that applies updates from other islands.
///
/// It runs in the program's context, since one in the proxy's would wait for a time slice. A launch
/// there blocks while the program is in cudaFree or cudaMemcpy, so a thread of its own makes it.
class UpdateLauncher final : public network::UpdateKernel {
 public:
  explicit UpdateLauncher(GpuEngine& gpu);
  ~UpdateLauncher() override;

  UpdateQueue& queue() override { return *reinterpret_cast<UpdateQueue*>(queue_.get()); }
  std::span<AtomicGate* const> gates() const override { return gates_; }
  void launch(uint32_t number) override;
  bool has_failed() const override { return has_failed_; }
  std::chrono::nanoseconds patience() const override { return std::chrono::microseconds(300); }

 private:
  void serve();

  const GpuEngine& gpu_;
  std::shared_ptr<char> queue_;
  std::vector<AtomicGate*> gates_;
  OwnedStream stream_;
  std::atomic<bool> has_failed_ = false;

  std::mutex mutex_;
  std::condition_variable changed_;
  uint32_t wanted_ = 0;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace oneside
