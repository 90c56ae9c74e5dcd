// Programs that exit with 0 and never finalize, or that start in odd ways.

#include <fcntl.h>
#include <unistd.h>

#include <array>

#include "diagnostics/scenario.hpp"

namespace scenario {

SCENARIO(put_and_exit) {
  static std::array<uint64_t, 1 << 18> large;  // It has no destructor for exit() to run.
  large.fill(5);
  uint64_t* const data = words(large.size() + 3);
  uint64_t* const word = data + large.size();
  if (me == 0) {
    nvshmem_uint64_put_nbi(data, large.data(), large.size(), 1);
    nvshmem_uint64_p(word, 7, 1);
    nvshmem_uint64_atomic_add(word + 1, 8, 1);
    nvshmemx_uint64_p_on_stream(word + 2, 9, 1, nullptr);
    std::exit(0);
  }
  nvshmem_uint64_wait_until(word - 1, NVSHMEM_CMP_EQ, 5);
  for (int i = 0; i < 3; ++i) nvshmem_uint64_wait_until(word + i, NVSHMEM_CMP_EQ, 7 + i);
  std::exit(0);
}

/// PE 0's memory is still there long after it has called exit, and longer than any time-out.
SCENARIO(use_a_pe_that_exited) {
  uint64_t* const word = words();
  if (me == 0) std::exit(0);
  sleep_ms(argument);
  nvshmem_uint64_p(word + me, 7, 0);
  nvshmem_quiet();
  expect(nvshmem_uint64_atomic_fetch_add(word + me, 1, 0) == 7, "the put was lost");
  std::exit(0);
}

/// PE 0 finalizes only in a handler, which runs after the library's.
SCENARIO(raw_finalize_in_handler) {
  nvshmem_init();
  nvshmem_finalize();  // CUDA has started, so its own handlers run last.
  std::atexit(nvshmem_finalize);
  nvshmem_init();
  nvshmem_barrier_all();
  if (nvshmem_my_pe() != 0) nvshmem_finalize();
}

SCENARIO(raw_closed_streams) {
  const auto close_streams = [](const auto& meanwhile) {
    ::close(STDIN_FILENO), ::close(STDOUT_FILENO);
    meanwhile();
    for (const int stream : {STDIN_FILENO, STDOUT_FILENO}) {
      char name[64] = {};
      const bool open = ::readlink(("/proc/self/fd/" + std::to_string(stream)).c_str(), name,
                                   sizeof name - 1) > 0;
      expect(!open || std::string(name) == "/dev/null", name);
    }
  };
  close_streams(nvshmem_init);
  close_streams([] { words(1 << 20); });
  nvshmem_finalize();
}

SCENARIO(raw_module_of_another_release) {
  oneside_register_module(
      0, []() -> void* { return nullptr; }, 0);
}

}  // namespace scenario
