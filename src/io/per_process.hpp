#pragma once

#include <pthread.h>

#include <atomic>
#include <memory>

namespace oneside::io {

/// This process's `T`, made at first use. It is never destroyed, since its threads may be at work
/// when the process exits. A forked child, which has none of those threads, makes its own.
/// Threads may race to make it, so making one must start nothing.
template <class T>
T& per_process() {
  static std::atomic<T*> current = nullptr;
  if (T* const existing = current) return *existing;
  [[maybe_unused]] static const int hooked =
      ::pthread_atfork(nullptr, nullptr, [] { current = nullptr; });
  auto made = std::make_unique<T>();
  T* winner = nullptr;
  return current.compare_exchange_strong(winner, made.get()) ? *made.release() : *winner;
}

}  // namespace oneside::io
