#pragma once

#include <memory>

#include "runtime/engine.hpp"

namespace oneside {

class GpuEngine;
class Job;

/// The host's part in the checks that kernels make. This one serves a job that has no GPU.
class KernelChecks {
 public:
  virtual ~KernelChecks() = default;

  /// Gives kernels the allocations as they are now. Those below `from` have not changed.
  virtual void heap_changed(const void* /*from*/) {}
  /// Completes what kernels have held back, in `call`'s stream if it has one.
  virtual void flush_delayed(const Call& /*call*/) {}
  /// Lets the calling thread use the engine while another captures a CUDA graph.
  virtual void prepare_own_thread() {}
};

/// `gpu` may be null.
std::unique_ptr<KernelChecks> check_kernels(const Job& job, GpuEngine* gpu);

/// The process has loaded CUDA code that was compiled without ONESIDE_CHECK.
void note_unchecked_code();

}  // namespace oneside
