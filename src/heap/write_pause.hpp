#pragma once

#include <csignal>
#include <cstddef>

namespace oneside {

/// While this lives, a thread that stores to a read-only page in the range waits and then tries
/// again, and the calling thread takes no signal. There may be one at a time, and the range must be
/// writable again when it ends.
class WritePause {
 public:
  /// It works through a SIGSEGV handler. A fault can be delivered late, so if other threads may
  /// write to the range the handler stays afterwards, and passes other faults on.
  WritePause(const char* begin, size_t bytes, bool others_may_write);
  WritePause(const WritePause&) = delete;
  WritePause& operator=(const WritePause&) = delete;
  ~WritePause();

 private:
  bool handler_stays_;
  sigset_t old_mask_{};
};

}  // namespace oneside
