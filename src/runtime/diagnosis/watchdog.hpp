#pragma once

namespace oneside {

class Job;

/// Watches over one PE's part in a job.
class Watchdog {
 public:
  /// Collective. The job has its meeting, settings and teams, and is not yet bound.
  explicit Watchdog(Job& job);

  /// Every PE has reached finalize, so from here on a PE's exit is no failure.
  void stand_down();
};

}  // namespace oneside
