#include "launch/signals.hpp"

#include <sys/signalfd.h>

#include <cstring>
#include <fstream>

#include "platform/error.hpp"

namespace oneside {

SignalQueue::SignalQueue(std::span<const int> signals) {
  sigset_t set;
  ::sigemptyset(&set);
  for (const int signal : signals) ::sigaddset(&set, signal);
  queue_ = Descriptor(::signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK));
  if (!queue_) fail_errno("listen for signals");
  ::sigprocmask(SIG_BLOCK, &set, &previous_);
}

SignalQueue::~SignalQueue() {
  while (take() != 0) continue;
  ::sigprocmask(SIG_SETMASK, &previous_, nullptr);
}

int SignalQueue::take() const {
  signalfd_siginfo info{};
  return ::read(queue_.get(), &info, sizeof info) > 0 ? static_cast<int>(info.ssi_signo) : 0;
}

bool catches(pid_t pid, int signal) {
  std::ifstream status(fmt::format("/proc/{}/status", pid));
  for (std::string word; status >> word;) {
    if (uint64_t caught = 0; word == "SigCgt:" && status >> std::hex >> caught) {
      return (caught >> (signal - 1) & 1) != 0;
    }
  }
  return false;
}

std::string describe_signal(int signal) {
  const char* const name = ::sigabbrev_np(signal);
  if (name == nullptr) return fmt::format("signal {}", signal);
  return fmt::format("SIG{} ({})", name, ::sigdescr_np(signal));
}

}  // namespace oneside
