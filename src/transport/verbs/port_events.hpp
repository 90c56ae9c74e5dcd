#pragma once

#include "transport/verbs/port.hpp"

namespace oneside::network {

/// What a port tells through descriptors: that a completion has come, and what befalls the device.
class PortEvents {
 public:
  explicit PortEvents(const Port& port);

  /// For completion queues, which must go before this does.
  ibv_comp_channel* channel() const { return channel_.get(); }
  /// Readable while there is an event of either kind, or kNoWakeUp.
  int descriptor() const { return descriptor_; }

  /// Whether a queue has told of a completion since the last call, and so has to be armed again.
  bool take_notifications();
  /// Throws for a fault that no connection survives.
  void take_faults();
  /// The last other fault, in words that can go before those of a failed completion; or empty.
  const std::string& last_fault() const { return last_fault_; }

 private:
  const Port& port_;
  VerbsPtr<ibv_comp_channel> channel_;
  WakeUpSet both_;
  int descriptor_;
  std::string last_fault_;
};

}  // namespace oneside::network
