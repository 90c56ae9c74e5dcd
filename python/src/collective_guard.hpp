#pragma once

#include <map>

#include "gil_released_call.hpp"

namespace oneside::python {

/// A GilReleasedCall for a collective of one team. It refuses a second thread, and a team that an
/// interruption has left in the middle of a collective.
class CollectiveGuard {
 public:
  explicit CollectiveGuard(int team) : state_(states_[team]) {
    if (state_ == State::busy) {
      fail(Errc::unsupported,
           "another thread of this PE is in a collective of this team; give each thread a team of "
           "its own");
    }
    if (state_ == State::interrupted) {
      fail(Errc::unsupported,
           "a collective of this team was interrupted, so its members are out of step; exit, and "
           "start the job again");
    }
    state_ = State::busy;
  }
  CollectiveGuard(const CollectiveGuard&) = delete;
  CollectiveGuard& operator=(const CollectiveGuard&) = delete;
  ~CollectiveGuard() { state_ = call_.interrupted() ? State::interrupted : State::idle; }

  template <class Body>
  auto operator()(Body body) {
    return call_(body);
  }

  static bool is_free(int team) { return states_[team] == State::idle; }
  /// For a new job.
  static void forget_teams() { states_.clear(); }

 private:
  enum class State { idle, busy, interrupted };
  /// Guarded by the GIL. Never destroyed, since a daemon thread may outlive it.
  static inline std::map<int, State>& states_ = *new std::map<int, State>;

  State& state_;
  GilReleasedCall call_;
};

}  // namespace oneside::python
