// Ways for a job to end, or to hang. Like all host scenarios they never touch the heap directly, so
// they run on both memories.

#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "diagnostics/scenario.hpp"

namespace scenario {
namespace {

/// PE `argument` does `deed` once the others are waiting in every way.
template <class Deed>
void while_others_wait(Deed deed) {
  uint64_t* const word = words();
  if (me == argument) {
    sleep_ms(50);
    mark_time();
    deed();
  }
  std::printf("unflushed %d\n", me);
  if (me % 3 == 0) nvshmem_barrier_all();
  if (me % 3 == 1) nvshmem_signal_wait_until(word, NVSHMEM_CMP_EQ, 1);
  sleep_for_ever();
}

}  // namespace

SCENARIO(nothing) {}

SCENARIO(traced) {
  uint64_t* const word = words();
  nvshmemx_uint64_p_on_stream(word, 1, me, nullptr);
  nvshmem_uint64_wait_until(word, NVSHMEM_CMP_EQ, 1);
}

SCENARIO(crash) {
  const rlimit none{0, 0};
  ::setrlimit(RLIMIT_CORE, &none);
  while_others_wait([] { std::abort(); });
}
SCENARIO(killed) {
  while_others_wait([] { std::raise(SIGKILL); });
}
SCENARIO(exit_3) {
  while_others_wait([] { std::exit(3); });
}
SCENARIO(global_exit_7) {
  while_others_wait([] { nvshmem_global_exit(7); });
}
SCENARIO(global_exit_0) {
  while_others_wait([] { nvshmem_global_exit(0); });
}
SCENARIO(all_global_exit) { nvshmem_global_exit(9); }

SCENARIO(global_exit_while_reading) {
  int ends[2];
  expect(::pipe(ends) == 0, "pipe");
  std::thread([in = ::fdopen(ends[0], "r")] { std::fgetc(in); }).detach();
  while_others_wait([] { nvshmem_global_exit(7); });
}

/// A handler from before init runs after the library's own, and waits for PEs that never come.
SCENARIO(raw_exit_3_and_finalize_in_handler) {
  std::atexit(nvshmem_finalize);
  nvshmem_init();
  uint64_t* const word = words();
  if (nvshmem_my_pe() == argument) {
    mark_time();
    std::exit(3);
  }
  nvshmem_signal_wait_until(word, NVSHMEM_CMP_EQ, 1);
}

/// PE `argument` goes, and the others then wait for each other, outlasting every deadline.
SCENARIO(leave_early) {
  uint64_t* const word = words();
  if (me == argument) std::exit(0);
  const int speaker = argument == 0 ? 1 : 0;
  if (me == speaker) {
    sleep_ms(1200);
    for (int pe = 0; pe < n_pes; ++pe) nvshmemx_signal_op(word, 1, NVSHMEM_SIGNAL_SET, pe);
  }
  nvshmem_signal_wait_until(word, NVSHMEM_CMP_EQ, 1);
  std::printf("done\n");
  std::exit(0);
}

SCENARIO(leave_abruptly) {
  if (me == argument) ::_exit(0);
  sleep_ms(1200);
  std::printf("done\n");
  std::exit(0);
}

SCENARIO(desert_barrier) {
  if (me == argument) {
    mark_time();
    std::exit(0);
  }
  nvshmem_barrier_all();
}

SCENARIO(desert_finalize) {
  if (me != argument) return;
  mark_time();
  std::exit(0);
}

SCENARIO(fork_children) {
  std::atexit(nvshmem_finalize);
  for (const int status : {0, 5}) {
    const pid_t child = ::fork();
    if (child == 0) std::exit(status);
    int result = -1;
    expect(::waitpid(child, &result, 0) == child && WEXITSTATUS(result) == status,
           "child's status");
  }
  sleep_ms(300);
  nvshmem_barrier_all();
}

/// The program blocks a signal after init and waits for it, which fails if another thread takes it.
SCENARIO(own_signals) {
  sigset_t signals;
  ::sigemptyset(&signals);
  ::sigaddset(&signals, SIGUSR1);
  ::pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  ::kill(::getpid(), SIGUSR1);
  sleep_ms(50);
  expect(::sigwaitinfo(&signals, nullptr) == SIGUSR1, "signal");
}

/// PE `argument` goes at once, and the others later; nobody needs anybody.
SCENARIO(leave_quietly) {
  if (me != argument) sleep_ms(1200);
  std::exit(0);
}

SCENARIO(wait_without_pe) {
  if (me == argument) std::exit(0);
  std::printf("ready\n");
  std::fflush(stdout);
  sleep_for_ever();
}

SCENARIO(wait_for_ever) {
  uint64_t* const word = words();
  std::printf("ready %d\n", ::getpid());
  std::fflush(stdout);
  nvshmem_signal_wait_until(word, NVSHMEM_CMP_EQ, 1);
}

/// PE 0's signal comes early, and PE 1 then clears the word.
SCENARIO(erased_signal) {
  words();
  uint64_t* const word = words(512) + 2;
  if (me == 0) nvshmemx_signal_op(word, 5, NVSHMEM_SIGNAL_SET, 1);
  nvshmem_barrier_all();
  if (me == 1) {
    nvshmem_uint64_p(word, 0, me);
    nvshmem_signal_wait_until(word, NVSHMEM_CMP_GE, 5);
  }
  if (me == 2) sleep_for_ever();
  nvshmem_barrier_all();
}

/// PE 0 is `argument` milliseconds late for a barrier.
SCENARIO(late) {
  if (me == 0) sleep_ms(argument);
  nvshmem_barrier_all();
}

SCENARIO(wait_for_any_negative) {
  nvshmem_int_wait_until_any(reinterpret_cast<int*>(words()), 3, nullptr, NVSHMEM_CMP_LT, -2);
}

}  // namespace scenario

int main(int argc, char** argv) { return scenario::run(argc, argv); }
