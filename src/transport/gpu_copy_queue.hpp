#pragma once

#include <cstddef>
#include <memory>

namespace oneside::network {

/// All that the network needs of a GPU: one queue of copies. Those of symmetric memory get through
/// whatever the program's kernels and threads are doing.
class GpuCopyQueue {
 public:
  virtual ~GpuCopyQueue() = default;

  /// Whether only these copies can reach `address`. Any thread may ask at any time.
  virtual bool is_on_gpu(const void* address) const = 0;

  /// Host memory for the copies. This may wait for the program's kernels, so call it only at the
  /// start.
  virtual std::shared_ptr<char> allocate_pinned(size_t bytes) = 0;

  // These queue a copy between GPU memory and pinned memory. That is read at once or later, so no
  // copy that fills it may still be queued.
  virtual void copy_to_gpu(char* to, const char* pinned, size_t bytes) = 0;
  virtual void copy_from_gpu(char* pinned, const char* from, size_t bytes) = 0;
  /// Waits for the queue.
  virtual void finish() = 0;

  /// Returns when the kernels of every GPU can see what a NIC or GDRCopy has written to this one.
  virtual void flush_nic_writes() = 0;

  /// Prepares a thread of the library's own.
  virtual void attach_thread() = 0;
};

}  // namespace oneside::network
