#pragma once

#include <atomic>
#include <memory>
#include <optional>

#include "bootstrap/bootstrap.hpp"
#include "bootstrap/launcher_link.hpp"
#include "diagnostics/status_relay.hpp"
#include "diagnostics/status_table.hpp"
#include "platform/mapping.hpp"

namespace oneside {

class GpuView;
class JobView;

/// A process's place in one job: all that it takes to end that job.
struct Membership {
  /// Collective.
  explicit Membership(JobView& member);

  /// Posts how far this PE has come in each team, as it is about to leave without finalizing.
  void post_final_steps();

  Descriptor file;  ///< Kept open for `oneside inspect` to find.
  Mapping memory;
  StatusTable status_table;
  std::optional<StatusRelay> relay;  ///< Unless the job is on one node.
  /// The same event on every PE of a node, and becomes readable once there is an abort reason.
  Descriptor abort_event;
  std::optional<LauncherLink> launcher;
  std::atomic<JobView*> job;  ///< Null once it has gone.
  std::atomic<GpuView*> gpu = nullptr;
  /// Its job was destroyed by an error, which has yet to be said.
  std::atomic<bool> abandoned = false;
};

/// An event that is readable once raise_event() has been called on it.
Descriptor create_event();
void raise_event(const Descriptor& event);

}  // namespace oneside
