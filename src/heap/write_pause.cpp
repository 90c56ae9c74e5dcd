#include "heap/write_pause.hpp"

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cstdint>

namespace oneside {
namespace {

std::atomic<uintptr_t> range_begin = 0;
std::atomic<size_t> range_bytes = 0;
/// Odd during a pause.
std::atomic<unsigned> phase = 0;
struct sigaction displaced {};
bool installed = false;

void pass_on(int signal, siginfo_t* info, void* context) {
  if (displaced.sa_handler == SIG_DFL || displaced.sa_handler == SIG_IGN) {
    ::sigaction(signal, &displaced, nullptr);
    if (info->si_code <= 0) ::raise(signal);  // It was sent, so returning would not repeat it.
  } else if ((displaced.sa_flags & SA_SIGINFO) != 0) {
    displaced.sa_sigaction(signal, info, context);
  } else {
    displaced.sa_handler(signal);
  }
}

void on_fault(int signal, siginfo_t* info, void* context) {
  // A thread faults once for each pause. A second fault has some other cause.
  [[gnu::tls_model("initial-exec")]] thread_local unsigned retried_in = 0;
  if (info->si_code != SEGV_ACCERR ||
      reinterpret_cast<uintptr_t>(info->si_addr) - range_begin >= range_bytes ||
      retried_in == phase) {
    return pass_on(signal, info, context);
  }
  while ((retried_in = phase) % 2 != 0) ::syscall(SYS_sched_yield);
}

}  // namespace

WritePause::WritePause(const char* begin, size_t bytes, bool others_may_write)
    : handler_stays_(others_may_write || installed) {
  range_begin = reinterpret_cast<uintptr_t>(begin);
  range_bytes = bytes;
  ++phase;
  // Twice in a chain of handlers, it would call itself.
  struct sigaction action {};
  ::sigaction(SIGSEGV, nullptr, &action);
  if (!installed || action.sa_handler == SIG_DFL) {
    action = {};
    action.sa_sigaction = on_fault;
    action.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART;
    ::sigaction(SIGSEGV, &action, &displaced);
    installed = true;
  }
  sigset_t all;
  ::sigfillset(&all);
  ::pthread_sigmask(SIG_SETMASK, &all, &old_mask_);
}

WritePause::~WritePause() {
  ++phase;
  ::pthread_sigmask(SIG_SETMASK, &old_mask_, nullptr);
  if (handler_stays_) return;
  ::sigaction(SIGSEGV, &displaced, nullptr);
  installed = false;
}

}  // namespace oneside
