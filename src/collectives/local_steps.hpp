#pragma once

#include <span>

#include "oneside/primitives/cpu/reduce.hpp"
#include "oneside/primitives/step_queue.hpp"

namespace oneside::network {

/// Copies and reduces within an island for one collective, on the processor whose memory it is.
class LocalSteps {
 public:
  virtual ~LocalSteps() = default;

  /// `buffers` has, once or several times, `sources` to combine in their order and then `targets`
  /// for the result. A target may be one of its sources. All is done on return.
  virtual void run(size_t bytes, unsigned sources, unsigned targets,
                   std::span<char* const> buffers) = 0;
  /// If so, only run() and the proxy can reach the collective's buffers.
  virtual bool is_on_gpu() const = 0;
};

/// By the calling thread.
class CpuSteps final : public LocalSteps {
 public:
  explicit CpuSteps(Reducer reducer) : reducer_(reducer) {}

  void run(size_t bytes, unsigned sources, unsigned targets,
           std::span<char* const> buffers) override;
  bool is_on_gpu() const override { return false; }

 private:
  Reducer reducer_;
};

/// By the GPU's threads that have posted the collective.
class GpuSteps final : public LocalSteps {
 public:
  /// `awaited` describes a wait for them.
  GpuSteps(StepQueue& queue, int island_size, int workers, const WaitInfo& awaited)
      : queue_(queue),
        most_buffers_(StepQueue::most_buffers(island_size)),
        workers_(queue.workers, workers),
        awaited_(awaited) {}

  void run(size_t bytes, unsigned sources, unsigned targets,
           std::span<char* const> buffers) override;
  bool is_on_gpu() const override { return true; }

  /// Lets them return, also those that have yet to start.
  void end();

 private:
  void run_posted(size_t bytes);

  StepQueue& queue_;
  unsigned most_buffers_;
  std::span<StepQueue::Worker> workers_;
  WaitInfo awaited_;
};

}  // namespace oneside::network
