#pragma once

#include <sched.h>
#include <time.h>
#include <unistd.h>

#include "oneside/primitives/memory.hpp"
#include "oneside/primitives/wait_table.hpp"

namespace oneside {

/// How a CPU thread waits: it spins, then yields, then sleeps for a small part of the time that it
/// has already waited. Nobody has to wake it, so a put stays a plain store.
class Waiter {
 public:
  /// Whether it is time to visit the wait table.
  bool pause() {
    if (spins_ < load(spin_limit_)) {
      ++spins_;
      help();
      relax();
      return false;
    }
    if (yields_ < kUntimedYields) {
      ++yields_;
      help_or_yield();
      return false;
    }
    const uint64_t now = clock();
    if (started_ == 0) started_ = now;
    const uint64_t waited = now - started_;
    if (waited < kYieldNanoseconds) {
      help_or_yield();
      return false;
    }
    const uint64_t usual = lesser(waited / 64, kLongestNap);
    const uint64_t least = least_idle_nanoseconds() / 16;
    const timespec nap{0, static_cast<long>(usual > least ? usual : least)};
    ::nanosleep(&nap, nullptr);
    return true;
  }

  /// For a wait that is not recorded.
  void rest() { pause(); }
  void queue(uint32_t /*ahead*/) { pause(); }

  /// Has waiting threads call `helper` until they go to sleep. It tells whether it found work.
  using Helper = bool (*)();
  static void set_helper(Helper helper) { store(helper_, helper); }

  /// With more PEs than CPUs, spinning only keeps the awaited PE from running.
  static void set_crowding(uint32_t pes_per_cpu) {
    store(spin_limit_, pes_per_cpu > 1 ? 0 : kSpins);
    store(least_idle_, pes_per_cpu < 64 ? 0 : lesser(pes_per_cpu, 900U) * 1000000);
  }
  /// How long a thread with nothing to do should sleep at least; under a second. With hundreds of
  /// PEs on a CPU, waking at the usual pace would take all of its time.
  static uint32_t least_idle_nanoseconds() { return load(least_idle_); }

  /// For a test that failed, and that the program will probably repeat.
  static void give_way() {
    if (!help() && load(spin_limit_) == 0) ::sched_yield();
  }

  /// One for the process. A record belongs to the job whose memory its address is in.
  static WaitTable& wait_table() { return wait_table_; }
  static WaitTableClaims& claims() { return claims_; }

  /// Has every long wait call `hook` after each nap. It may throw.
  static void set_hook(void (*hook)()) { __atomic_store_n(&hook_, hook, __ATOMIC_RELAXED); }

  /// Only the hook tells: the end of a job ends the process.
  static void heed_host() {
    if (void (*const hook)() = __atomic_load_n(&hook_, __ATOMIC_RELAXED)) hook();
  }

  static uint64_t clock() {
    timespec now{};
    ::clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * uint64_t{1000000000} + now.tv_nsec;
  }
  static uint32_t block() { return 0; }
  static uint32_t thread() { return ::gettid(); }

 private:
  static constexpr uint32_t kSpins = 200;
  static constexpr uint32_t kUntimedYields = 4;
  static constexpr uint64_t kYieldNanoseconds = 2000000;
  static constexpr uint64_t kLongestNap = 10000000;

  static bool help() {
    const Helper helper = load(helper_);
    return helper != nullptr && helper();
  }
  static void help_or_yield() {
    if (!help()) ::sched_yield();
  }

  static void relax() {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    asm volatile("yield");
#endif
  }

  static inline WaitTable wait_table_{};
  static inline WaitTableClaims claims_{};
  static inline uint32_t spin_limit_ = kSpins;
  static inline uint32_t least_idle_ = 0;
  static inline void (*hook_)() = nullptr;
  static inline Helper helper_ = nullptr;

  uint32_t spins_ = 0;
  uint32_t yields_ = 0;
  uint64_t started_ = 0;
};

}  // namespace oneside
