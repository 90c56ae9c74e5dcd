#pragma once

#include <tuple>
#include <utility>

#include "transport/completion.hpp"

namespace oneside::network {

/// Operations that are under way, as a group.
class Outstanding {
 public:
  /// For an operation to hold until it is over.
  Done join() {
    Done latest = latest_.lock();
    if (!std::exchange(sealed_, false) && latest) return latest;
    Done next = std::make_shared<Completion>();
    if (latest) latest->hold(next);
    latest_ = next;
    return next;
  }

  /// Holds `done` until those that have joined so far are over.
  void then(const Done& done) {
    if (const Done latest = latest_.lock()) latest->hold(done);
    sealed_ = true;
  }

  bool is_over() const { return latest_.expired(); }

 private:
  std::weak_ptr<Completion> latest_;
  bool sealed_ = false;
};

/// A `done` that keeps `things` for as long as it lives.
template <class... Things>
Done holding(Things... things) {
  struct Holder : Completion {
    explicit Holder(Things&&... given) : held(std::move(given)...) {}
    std::tuple<Things...> held;
  };
  return std::make_shared<Holder>(std::move(things)...);
}

}  // namespace oneside::network
