#pragma once

#include <memory>
#include <thread>

#include "diagnostics/membership.hpp"

namespace oneside {

class JobView;

/// A thread that watches over one PE's part in a job. Up to ten times a second it posts the PE's
/// waits, reports those that last, and ends the job if it cannot go on. It never calls CUDA.
class Watchdog {
 public:
  /// Collective. The job has its bootstrap, settings and teams, and is not yet bound.
  explicit Watchdog(JobView& job);
  ~Watchdog();

  /// From now on it watches the kernels too.
  void watch(GpuView& gpu);

  /// Every PE has reached finalize, so from here on a PE's exit is not a failure.
  void stand_down();

 private:
  void stop(PeLiveness final_state);

  std::shared_ptr<Membership> membership_;
  Descriptor stop_;
  std::atomic<PeLiveness> final_state_ = PeLiveness::present;
  std::thread thread_;
};

}  // namespace oneside
