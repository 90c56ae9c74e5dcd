#pragma once

#include <csignal>
#include <span>
#include <string>

#include "platform/descriptor.hpp"

namespace oneside {

/// While it lives, the given signals are blocked and are read from a descriptor instead.
class SignalQueue {
 public:
  explicit SignalQueue(std::span<const int> signals);
  SignalQueue(const SignalQueue&) = delete;
  SignalQueue& operator=(const SignalQueue&) = delete;
  ~SignalQueue();

  int descriptor() const { return queue_.get(); }
  /// The next signal, or 0 if none is waiting.
  int take() const;

 private:
  sigset_t previous_{};
  Descriptor queue_;
};

/// Whether process `pid` has a handler for `signal`.
bool catches(pid_t pid, int signal);

/// "SIGSEGV (Segmentation fault)".
std::string describe_signal(int signal);

}  // namespace oneside
