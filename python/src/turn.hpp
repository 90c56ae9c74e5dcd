#pragma once

#include <map>

#include "visit.hpp"

namespace oneside::python {

/// A Visit to a collective of one team. It refuses a second thread, and a team that an interruption
/// has left in the middle of a step.
class Turn {
 public:
  explicit Turn(int team) : state_(states_[team]) {
    if (state_ == State::busy) {
      fail(Errc::unsupported,
           "another thread of this PE is in a collective of this team; give each thread a team of "
           "its own");
    }
    if (state_ == State::out_of_step) {
      fail(Errc::unsupported,
           "a collective of this team was interrupted, so its members are out of step; exit, and "
           "start the job again");
    }
    state_ = State::busy;
  }
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;
  ~Turn() { state_ = visit_.broken_off() ? State::out_of_step : State::idle; }

  template <class Body>
  auto operator()(Body body) {
    return visit_(body);
  }

  static bool is_free(int team) { return states_[team] == State::idle; }
  /// For a new job.
  static void forget_teams() { states_.clear(); }

 private:
  enum class State { idle, busy, out_of_step };
  /// Guarded by the GIL. Never destroyed, since a daemon thread may outlive it.
  static inline std::map<int, State>& states_ = *new std::map<int, State>;

  State& state_;
  Visit visit_;
};

}  // namespace oneside::python
