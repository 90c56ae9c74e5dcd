#pragma once

#include <array>
#include <optional>
#include <vector>

#include "diagnostics/pe_state.hpp"

namespace oneside {

class JobView;

/// Reads this PE's wait tables, times the waits on them, and puts them in words.
class WaitSampler {
 public:
  explicit WaitSampler(const JobView& job) : job_(job) {}

  /// The job's waits, collectives first. `gpu` is null if it has no wait table on a GPU.
  WaitSnapshot sample(const WaitTable* gpu);

 private:
  /// What is known of the record in one place of a wait table.
  struct Known {
    uint64_t since = 0;  ///< As in the record.
    std::optional<Wait> wait;
  };
  using KnownRecords = std::array<Known, kWaitRecords>;

  void read(const WaitTable& wait_table, bool on_gpu, KnownRecords& known,
            std::vector<Wait>& waits);

  const JobView& job_;
  Clock::time_point now_ = Clock::now();
  Clock::duration time_stopped_{};
  KnownRecords on_cpu_;
  KnownRecords on_gpu_;
};

/// A wait in `call` that reports describe as `what`. Both strings are literals.
inline WaitInfo awaiting_other(const JobView& job, const char* call, const char* what) {
  return {&job, address_of(what), 0, 0, WaitKind::other, call};
}

/// While it lives, the calling thread shows in reports as waiting in `call` for `what`. It is for
/// waits in the operating system or the driver.
class Blocked {
 public:
  Blocked(const JobView& job, const char* call, const char* what);
  Blocked(const Blocked&) = delete;
  Blocked& operator=(const Blocked&) = delete;
  ~Blocked();

 private:
  int index_;
};

}  // namespace oneside
