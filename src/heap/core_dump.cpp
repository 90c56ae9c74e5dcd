#include "heap/core_dump.hpp"

#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <utility>

namespace oneside {
namespace {

void (*preparation)() = nullptr;

void on_fatal_signal(int signal, siginfo_t* info, void* /*context*/) {
  preparation();
  ::signal(signal, SIG_DFL);
  // It arrives once this returns, so the core shows the first one's registers and address.
  if (info == nullptr ||
      ::syscall(SYS_rt_tgsigqueueinfo, ::getpid(), ::gettid(), signal, info) != 0) {
    ::raise(signal);
  }
}

}  // namespace

void leave_holes_out_of_core(std::span<char> mapped, int file, off_t offset, size_t least_bytes) {
  const auto seek = [&](size_t from, int what) {
    const off_t found = ::lseek(file, offset + static_cast<off_t>(from), what);
    return found < 0 ? mapped.size() : std::min<size_t>(found - offset, mapped.size());
  };
  const auto advise = [&](size_t begin, size_t end, int advice) {
    if (begin != end) ::madvise(mapped.data() + begin, end - begin, advice);
  };
  for (size_t data = 0; data < mapped.size();) {
    const size_t hole = seek(data, SEEK_HOLE);
    const size_t next = seek(hole, SEEK_DATA);
    advise(data, hole, MADV_DODUMP);
    advise(hole, next, next - hole >= least_bytes ? MADV_DONTDUMP : MADV_DODUMP);
    data = next;
  }
}

void call_before_core(void (*prepare)()) {
  if (std::exchange(preparation, prepare) != nullptr) return;
  if (rlimit limit{}; ::getrlimit(RLIMIT_CORE, &limit) == 0 && limit.rlim_cur == 0) return;
  for (const int signal :
       {SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGQUIT, SIGSEGV, SIGSYS, SIGTRAP, SIGXCPU, SIGXFSZ}) {
    struct sigaction action {};
    if (::sigaction(signal, nullptr, &action) != 0 || action.sa_handler != SIG_DFL) continue;
    action.sa_sigaction = on_fatal_signal;
    action.sa_flags = SA_SIGINFO | SA_ONSTACK;
    ::sigfillset(&action.sa_mask);
    ::sigaction(signal, &action, nullptr);
  }
}

}  // namespace oneside
