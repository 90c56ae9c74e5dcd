#include "diagnostics/threads.hpp"

#include <pthread.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <fstream>
#include <vector>

namespace oneside {
namespace {

std::vector<pid_t> program_threads() {
  std::vector<pid_t> threads;
  std::error_code ignored;
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task", ignored)) {
    std::string name;
    std::ifstream(task.path() / "comm") >> name;
    if (name.starts_with("cuda-Evt") || name.starts_with("cuda0")) continue;
    threads.push_back(std::stoi(task.path().filename()));
  }
  return threads;
}

}  // namespace

std::thread start_own_thread(std::function<void()> body) {
  // A new thread inherits its mask, so no signal can slip in before it runs.
  struct NoSignals {
    NoSignals() {
      sigset_t all;
      ::sigfillset(&all);
      // A fault that is blocked kills at once, though a handler might have fixed or reported it.
      for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL}) ::sigdelset(&all, fault);
      ::pthread_sigmask(SIG_SETMASK, &all, &previous);
    }
    ~NoSignals() { ::pthread_sigmask(SIG_SETMASK, &previous, nullptr); }
    sigset_t previous;
  } const scope;
  return std::thread([body = std::move(body)] {
    ::pthread_setname_np(::pthread_self(), "oneside");
    body();
  });
}

std::future<void> start_background_task(std::function<void()> task) {
  const auto packaged = std::make_shared<std::packaged_task<void()>>(std::move(task));
  std::future<void> done = packaged->get_future();
  try {
    start_own_thread([packaged] { (*packaged)(); }).detach();
  } catch (const std::system_error&) {
    return done;  // With no thread to be had, it is given up at once.
  }
  return done;
}

void freeze_program() {
  struct sigaction action {};
  action.sa_handler = [](int) {
    while (true) ::pause();
  };
  ::sigfillset(&action.sa_mask);
  ::sigaction(SIGRTMAX, &action, nullptr);
  for (const pid_t thread : program_threads()) {
    if (thread != ::gettid()) ::tgkill(::getpid(), thread, SIGRTMAX);
  }
}

}  // namespace oneside
