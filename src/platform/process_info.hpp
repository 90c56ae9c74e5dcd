#pragma once

#include <sys/types.h>

#include <string>

// What /proc tells of a process. One that has gone gives zeros and empty strings.

namespace oneside {

/// From /proc/PID/stat.
struct ProcessStat {
  char state = 0;  ///< The letter that `ps` shows for its main thread.
  pid_t parent = 0;
  /// The status that waitpid will give, once it has begun to exit; until then 0. Giving back a
  /// large heap can keep a dead process from being reaped for seconds.
  int exit_status = 0;
};

ProcessStat process_stat(pid_t pid);

/// Its command line, with nothing in it that would upset a terminal.
std::string command_of(pid_t pid);

}  // namespace oneside
