#pragma once

#include <nvshmem.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <string>
#include <thread>

// Small NVSHMEM programs, many to one executable: `PROGRAM NAME [ARGUMENT]` runs one of them.

namespace scenario {

inline int me;
inline int n_pes;
inline long argument;

inline std::map<std::string, void (*)()>& all() {
  static std::map<std::string, void (*)()> scenarios;
  return scenarios;
}

#define SCENARIO(name)                                                    \
  static void name();                                                     \
  static const bool name##_is_listed = all().emplace(#name, name).second; \
  static void name()

inline void sleep_ms(long time) { std::this_thread::sleep_for(std::chrono::milliseconds(time)); }

inline void sleep_for_ever() {
  while (true) sleep_ms(1000);
}

inline uint64_t* words(size_t count = 8) {
  return static_cast<uint64_t*>(nvshmem_calloc(count, sizeof(uint64_t)));
}

/// Tells the test when the job's trouble began, in milliseconds since 1970.
inline void mark_time() {
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  std::printf("at %ld\n", static_cast<long>(now / std::chrono::milliseconds(1)));
  std::fflush(stdout);
}

inline void expect(bool condition, const char* what) {
  if (condition) return;
  std::fprintf(stderr, "wrong: %s\n", what);
  std::exit(42);
}

/// A name that starts with "raw_" does its own init and finalize.
inline int run(int argc, char** argv) {
  const std::string name = argc > 1 ? argv[1] : "";
  if (all().count(name) == 0) {
    std::fprintf(stderr, "there is no scenario '%s'\n", name.c_str());
    return 2;
  }
  argument = argc > 2 ? std::atol(argv[2]) : 0;
  if (name.rfind("raw_", 0) == 0) return all()[name](), 0;
  nvshmem_init();
  me = nvshmem_my_pe();
  n_pes = nvshmem_n_pes();
  nvshmem_barrier_all();
  all()[name]();
  nvshmem_finalize();
  std::printf("done\n");
  return 0;
}

}  // namespace scenario
