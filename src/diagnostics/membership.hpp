#pragma once

#include <atomic>
#include <memory>
#include <optional>

#include "bootstrap/launcher_link.hpp"
#include "bootstrap/meeting.hpp"
#include "platform/mapping.hpp"
#include "diagnostics/bulletin.hpp"
#include "diagnostics/courier.hpp"

namespace oneside {

class GpuEngine;
class Job;

/// A process's place in one job: all that it takes to end that job.
struct Membership {
  /// Collective.
  explicit Membership(Job& member);

  /// Posts how far this PE has come in each team, as it is about to leave without finalizing.
  void post_final_steps();

  Descriptor file;  ///< Kept open for `oneside inspect` to find.
  Mapping memory;
  Bulletin bulletin;
  std::optional<Courier> courier;  ///< Unless the job is on one machine.
  /// The same event on every PE of a machine, and becomes readable once there is a conclusion.
  Descriptor bell;
  std::optional<LauncherLink> launcher;
  std::atomic<Job*> job;  ///< Null once it has gone.
  std::atomic<GpuEngine*> gpu = nullptr;
  /// Its Job was destroyed by an error, which has yet to be said.
  std::atomic<bool> abandoned = false;
};

/// An event that is readable once raise_event() has been called on it.
Descriptor create_event();
void raise_event(const Descriptor& event);

}  // namespace oneside
