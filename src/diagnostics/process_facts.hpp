#pragma once

#include <string>

// What /proc tells of a process. One that has gone gives zeros and empty strings.

namespace oneside {

struct ProcessFacts {
  char state = 0;  ///< The letter that `ps` shows for its main thread.
  int parent = 0;
};

ProcessFacts facts_of(int pid);

/// Its command line, with nothing in it that would upset a terminal.
std::string command_of(int pid);

}  // namespace oneside
