#include "visit.hpp"

#include <unistd.h>

namespace oneside::python {
namespace {

/// Leaves a wait. It is no Error, so the library does not try to recover from it.
struct BrokenOff : std::exception {};

void take_gil(PyThreadState* thread) {
  try {
    PyEval_RestoreThread(thread);
  } catch (...) {
    // Python is exiting, and ends a daemon thread by unwinding it, which C++ would not survive.
    while (true) ::pause();
  }
}

}  // namespace

const Embedding& library() {
  static const Embedding* const embedding = oneside_embedding();
  return *embedding;
}

Visit::Visit(Timeout timeout) : timeout_(timeout) {
  if (timeout_) start_ = std::chrono::steady_clock::now();
}

void Visit::enter() {
  ++under_way_;
  outer_ = std::exchange(library().call_hooks(), static_cast<CallHooks*>(this));
  thread_ = PyEval_SaveThread();
}

void Visit::leave() {
  --under_way_;
  while (dismissed_) ::pause();
  take_gil(thread_);
  library().call_hooks() = outer_;
  if (broken_off_) {
    if (PyErr_Occurred() == nullptr) PyErr_SetString(PyExc_TimeoutError, "the wait timed out");
    throw nb::python_error();
  }
  rethrow_error();
  if (failure_) std::rethrow_exception(failure_);
}

bool Visit::dismiss_all() {
  constexpr Seconds kPatience{5};  // Not every call has a wait that can be broken off.
  dismissed_ = true;
  const auto start = std::chrono::steady_clock::now();
  while (under_way_ != 0 && std::chrono::steady_clock::now() - start < kPatience) ::usleep(1000);
  return under_way_ == 0;
}

void Visit::while_waiting() {
  if (dismissed_) throw BrokenOff();
  if (timeout_ && std::chrono::steady_clock::now() - start_ >= Seconds(*timeout_)) {
    broken_off_ = true;
  }
  // Only the first thread runs Python's signal handlers.
  if (!broken_off_ && ::gettid() == ::getpid()) {
    library().call_hooks() = outer_;
    take_gil(thread_);
    broken_off_ = PyErr_CheckSignals() != 0;
    thread_ = PyEval_SaveThread();
    library().call_hooks() = this;
  }
  if (broken_off_) throw BrokenOff();
}

}  // namespace oneside::python
