#pragma once

#include <atomic>

#include "api/session.hpp"

namespace oneside::nvshmem {

/// An NVTX range for as long as it lives. With no tool attached it costs a load and a branch.
class TraceRange {
 public:
  /// Asks once whether a tool is attached; no range is made before.
  static void look_for_tool();

  explicit TraceRange(const char* name) : open_(attached_.load(std::memory_order_relaxed)) {
    if (__builtin_expect(open_, false)) push(name);
  }
  TraceRange(const TraceRange&) = delete;
  TraceRange& operator=(const TraceRange&) = delete;
  ~TraceRange() {
    if (__builtin_expect(open_, false)) pop();
  }

 private:
  static void push(const char* name);
  static void pop();

  [[gnu::visibility("hidden")]] static inline std::atomic<bool> attached_ = false;
  bool open_;
};

/// A Session whose calls show in a profiler.
class TracedSession : private Session {
 public:
  using Session::former_place;
  using Session::job;
  using Session::Session;

  void init(const char* call, const std::function<std::unique_ptr<Job>()>& make) noexcept {
    TraceRange::look_for_tool();
    const TraceRange range(call);
    Session::init(call, make);
  }

  void finalize(const char* call, const std::function<void(Job&)>& before_destroying) noexcept {
    const TraceRange range(call);
    Session::finalize(call, before_destroying);
  }

  template <class Body>
  auto run(const char* call, Body body) noexcept {
    const TraceRange range(call);
    return Session::run(call, body);
  }

  template <class Result, class Body>
  Result attempt(const char* call, Result failed, Body body) noexcept {
    const TraceRange range(call);
    return Session::attempt(call, failed, body);
  }

  /// As run(), with no range: for what only looks something up.
  template <class Body>
  auto look_up(const char* call, Body body) noexcept {
    return Session::run(call, body);
  }
};

}  // namespace oneside::nvshmem
