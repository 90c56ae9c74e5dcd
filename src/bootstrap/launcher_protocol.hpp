#pragma once

#include <cstdint>

#include "bootstrap/auth_listener.hpp"
#include "platform/settings.hpp"

// What the processes of a job and `oneside run` say to each other.

namespace oneside {

/// Why a process connects to the launcher.
enum class ControlRole : int32_t {
  member,        ///< A LauncherLink. It sends ControlMessages.
  waiter,        ///< A PE that waits in init. It is sent the number of each PE that has exited.
  streams,       ///< To fetch the standard streams for a PE that mpirun starts.
  rank_wrapper,  ///< The parent of a PE under mpirun. It reports how that PE ended.
};

struct ControlMessage {
  enum class Kind : int32_t {
    exit,      ///< `value` is the job's exit status.
    follower,  ///< See LauncherLink::announce_follower.
    ended,     ///< `value` is the PE's status as waitpid gives it.
  };
  Kind kind;
  int32_t value;
};

/// The credentials that `oneside run` gave this process, if it started it.
std::optional<JobCredentials> launcher_credentials(const Settings& settings);

/// A connection to the launcher on behalf of `pe`, which is process `pid`. None if it has gone.
Socket connect_to_launcher(const JobCredentials& credentials, ControlRole role, int pe, pid_t pid);

}  // namespace oneside
