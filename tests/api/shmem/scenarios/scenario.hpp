#pragma once

#include "api/shmem/check.h"

namespace oneside::testing {

/// What every PE of a job runs when the program's argument is `name`.
struct Scenario {
  static constexpr int kStartsItself = -1;

  Scenario(const char* name, int thread_level, void (*body)());
};

// Set before a scenario runs, unless it starts the job itself.
inline int me;
inline int npes;
inline int next;

}  // namespace oneside::testing

#define SCENARIO_AT(thread_level, name)                      \
  void name();                                               \
  const Scenario name##_scenario(#name, thread_level, name); \
  void name()
#define SCENARIO(name) SCENARIO_AT(SHMEM_THREAD_SINGLE, name)
