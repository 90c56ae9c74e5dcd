#include "gil_released_call.hpp"

#include <unistd.h>

namespace oneside::python {
namespace {

/// Leaves a wait. It is not an Error, so the library does not try to recover from it.
struct Interrupted : std::exception {};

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

GilReleasedCall::GilReleasedCall(Timeout timeout) : timeout_(timeout) {
  if (timeout_) start_ = std::chrono::steady_clock::now();
}

void GilReleasedCall::enter() {
  ++in_flight_;
  outer_ = std::exchange(library().call_hooks(), static_cast<CallHooks*>(this));
  thread_ = PyEval_SaveThread();
}

void GilReleasedCall::leave() {
  --in_flight_;
  while (shutting_down_) ::pause();
  take_gil(thread_);
  library().call_hooks() = outer_;
  if (interrupted_) {
    if (PyErr_Occurred() == nullptr) PyErr_SetString(PyExc_TimeoutError, "the wait timed out");
    throw nb::python_error();
  }
  rethrow_error();
  if (failure_) std::rethrow_exception(failure_);
}

bool GilReleasedCall::interrupt_all() {
  constexpr Seconds kTimeout{5};  // Not every call has a wait that can be interrupted.
  shutting_down_ = true;
  const auto start = std::chrono::steady_clock::now();
  while (in_flight_ != 0 && std::chrono::steady_clock::now() - start < kTimeout) ::usleep(1000);
  return in_flight_ == 0;
}

void GilReleasedCall::while_waiting() {
  if (shutting_down_) throw Interrupted();
  if (timeout_ && std::chrono::steady_clock::now() - start_ >= Seconds(*timeout_)) {
    interrupted_ = true;
  }
  // Only the first thread runs Python's signal handlers.
  if (!interrupted_ && ::gettid() == ::getpid()) {
    library().call_hooks() = outer_;
    take_gil(thread_);
    interrupted_ = PyErr_CheckSignals() != 0;
    thread_ = PyEval_SaveThread();
    library().call_hooks() = this;
  }
  if (interrupted_) throw Interrupted();
}

}  // namespace oneside::python
