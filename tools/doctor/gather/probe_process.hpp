#pragma once

#include <sys/types.h>

#include <functional>

#include "doctor/facts.hpp"
#include "platform/deadline.hpp"
#include "platform/descriptor.hpp"

namespace oneside::doctor {

/// Facts that a child process fetches. The drivers that the doctor asks may be the very ones that
/// are stuck, or may crash, and several can start up at once this way.
class ProbeProcess {
 public:
  explicit ProbeProcess(const std::function<Facts()>& fetch);
  ProbeProcess(const ProbeProcess&) = delete;
  ProbeProcess& operator=(const ProbeProcess&) = delete;
  ~ProbeProcess();

  /// Lays the child's facts over `facts`, if it has them by `deadline`.
  Answer collect(Deadline deadline, Facts& facts) const;

 private:
  pid_t child_ = -1;
  Descriptor reply_;
};

}  // namespace oneside::doctor
