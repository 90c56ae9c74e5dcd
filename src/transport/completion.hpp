#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <vector>

#include "transport/recorded_wait.hpp"

namespace oneside::network {

class Completion;

/// Each part of an operation holds a copy until it is over, so the operation is done when the last
/// copy goes. Null where nobody asks.
using Done = std::shared_ptr<Completion>;

class Completion {
 public:
  /// `then` must not throw.
  explicit Completion(std::function<void()> then = {}) : then_(std::move(then)) {}
  Completion(const Completion&) = delete;
  Completion& operator=(const Completion&) = delete;
  ~Completion() {
    if (then_) then_();
  }

  /// Makes this a part of `other`.
  void hold(Done other) { held_.push_back(std::move(other)); }

 private:
  std::function<void()> then_;
  std::vector<Done> held_;
};

inline Done when_done(std::function<void()> then) {
  return std::make_shared<Completion>(std::move(then));
}

/// Operations that the calling thread will wait for.
class Pending {
 public:
  /// Give a copy to each of them.
  const Done& done() const { return done_; }

  /// The operations use the caller's buffers, so whatever breaks off the wait is thrown after it.
  void wait(const WaitInfo& awaited) {
    done_.reset();
    Backoff backoff;
    try {
      while (!*over_) backoff.again(awaited, 0);
    } catch (...) {
      const Uninterrupted uninterrupted;
      while (!*over_) backoff.again(awaited, 0);
      throw;
    }
  }

 private:
  std::shared_ptr<std::atomic<bool>> over_ = std::make_shared<std::atomic<bool>>(false);
  Done done_ = when_done([over = over_] { *over = true; });
};

}  // namespace oneside::network
