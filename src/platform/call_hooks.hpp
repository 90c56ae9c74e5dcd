#pragma once

#include <exception>

namespace oneside {

/// A language runtime, such as Python's, for the length of one call that it makes. With one on the
/// thread a mistake does not end the job, and a wait can be broken off.
class CallHooks {
 public:
  /// This thread's, or null.
  static CallHooks*& current() {
    static thread_local CallHooks* call_hooks = nullptr;
    return call_hooks;
  }

  /// For a thread that has waited a while, or has had a signal. It throws to break off the wait.
  static void consult() {
    if (current() != nullptr) current()->while_waiting();
  }

  /// For a handler: leaves its exception with the hooks, or returns false if there is none.
  static bool take_error() {
    if (current() == nullptr) return false;
    if (!current()->error_) current()->error_ = std::current_exception();
    return true;
  }

 protected:
  ~CallHooks() = default;

  /// After a failure the call's result means nothing.
  void rethrow_error() const {
    if (error_) std::rethrow_exception(error_);
  }

 private:
  /// What it throws must not be an Error, which the library may take for its own.
  virtual void while_waiting() = 0;

  std::exception_ptr error_;
};

}  // namespace oneside
