#pragma once

#include <functional>
#include <optional>

#include "doctor/facts.hpp"
#include "platform/child_process.hpp"

namespace oneside::doctor {

/// Facts that a child process fetches. The drivers that the doctor queries may be the very ones
/// that are stuck, or may crash, and several can start up at once this way.
class ProbeProcess {
 public:
  explicit ProbeProcess(const std::function<Facts()>& fetch);

  /// Lays the child's facts over `facts`, if it has them by `deadline`.
  ProbeStatus collect(Deadline deadline, Facts& facts) const;

 private:
  Descriptor reply_;
  std::optional<ChildProcess> child_;  ///< None if it could not be started.
};

}  // namespace oneside::doctor
