#pragma once

#include <future>
#include <optional>
#include <string>

#include "diagnostics/membership.hpp"

namespace oneside {

class JobView;

/// Finds the collectives of this PE that can never finish. A slow PE is never taken for one: each
/// finding rests on what the other PEs have done, and time only lets their updates arrive.
class DeadlockDetector {
 public:
  DeadlockDetector(const JobView& job, Membership& membership)
      : job_(job), membership_(membership) {}
  /// Waits for the GPU if a check of it is still under way.
  ~DeadlockDetector();

  /// The message that says why one of `snapshot`'s waits cannot end.
  std::optional<std::string> find(const WaitSnapshot& snapshot);

 private:
  /// A finding that must stay true for a while, because a GPU's state is seen only with a delay.
  class Suspicion {
   public:
    /// Whether `wait` has been suspected at every sample for long enough.
    bool confirmed(const Wait& wait, Clock::time_point now);

   private:
    Clock::time_point wait_since_;
    Clock::time_point first_;
    Clock::time_point last_;
  };

  bool differs_from_next(const Wait& wait) const;
  std::vector<int> exited_members(const Wait& wait) const;
  bool passed_by_on_gpu(const Wait& wait, const WaitSnapshot& snapshot);
  bool gpu_went_idle(const Wait& wait);

  const JobView& job_;
  Membership& membership_;
  Suspicion member_exited_;
  Suspicion passed_by_;
  std::future<void> gpu_idle_;
  Clock::time_point gpu_asked_;
};

}  // namespace oneside
