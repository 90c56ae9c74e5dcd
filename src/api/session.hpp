#pragma once

#include <functional>
#include <mutex>

#include "diagnostics/abort.hpp"
#include "platform/call_hooks.hpp"
#include "platform/error.hpp"
#include "runtime/job.hpp"

namespace oneside {

/// The job behind one of the C APIs, and the edge where errors stop. It has no destructor: a
/// program may exit without finalizing, and its exit handlers and other threads may still call.
class Session {
 public:
  /// `init_name` is the call that people should have made first.
  explicit constexpr Session(const char* init_name) : init_name_(init_name) {}

  /// Null outside a job.
  Job* job() const { return job_; }

  struct Place {
    int pe;
    int n_pes;
  };
  /// This process's place in the job that it has finalized; nothing before that, or in a new job.
  std::optional<Place> former_place() const { return job_ == nullptr ? last_place_ : std::nullopt; }

  /// Inits nest: only the first calls `make`, and only the matching finalize ends the job, calling
  /// `before_destroying` once all PEs have met.
  void init(const char* call, const std::function<std::unique_ptr<Job>()>& make) noexcept;
  void finalize(const char* call, const std::function<void(Job&)>& before_destroying) noexcept;

  /// Returns `body(job)`. An error ends the job, with a line that names the PE and `call`, unless
  /// the CallHooks takes it.
  template <class Body>
  auto run(const char* call, Body body) noexcept {
    try {
      if (job_ == nullptr) fail_outside_job();
      return body(*job_);
    } catch (const std::exception& error) {
      hand_over_or_end(call, error);
      return decltype(body(*job_))();
    }
  }

  /// For calls whose failure a program can handle: an Error is said, and gives `failed`.
  template <class Result, class Body>
  Result attempt(const char* call, Result failed, Body body) noexcept {
    return run(call, [&](Job& job) -> Result {
      try {
        return body(job);
      } catch (const Error& error) {
        say_or_rethrow(call, error);
        return failed;
      }
    });
  }

 private:
  [[noreturn]] void fail_outside_job() const;
  void hand_over_or_end(const char* call, const std::exception& error) const;
  void say_or_rethrow(const char* call, const Error& error) const;

  Job* job_ = nullptr;
  const char* init_name_;
  int depth_ = 0;
  std::optional<Place> last_place_;
  std::mutex mutex_;
};

}  // namespace oneside
