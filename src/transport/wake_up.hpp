#pragma once

#include <sys/epoll.h>

#include "platform/descriptor.hpp"
#include "platform/error.hpp"

namespace oneside::network {

// prepare_to_sleep() gives a descriptor that will be readable when there is progress to make, or
// one of these.

/// There is progress to make now.
inline constexpr int kBusy = -1;
/// There is none now, but nothing will tell when there is, so the caller has to poll.
inline constexpr int kNoWakeUp = -2;

/// Makes one answer of prepare_to_sleep() out of two.
class WakeUpPair {
 public:
  WakeUpPair() : events_(::epoll_create1(EPOLL_CLOEXEC)) {
    if (!events_) fail_errno("open the network");
  }

  int either(int first, int second) {
    if (first == kBusy || second == kBusy) return kBusy;
    return watch(first, watched_[0]) && watch(second, watched_[1]) ? events_.get() : kNoWakeUp;
  }

 private:
  bool watch(int descriptor, int& watched) {
    if (descriptor == kNoWakeUp) return false;
    epoll_event event{EPOLLIN, {}};
    if (descriptor != watched && ::epoll_ctl(events_.get(), EPOLL_CTL_ADD, descriptor, &event) == 0)
      watched = descriptor;
    return descriptor == watched;
  }

  Descriptor events_;
  int watched_[2] = {-1, -1};
};

}  // namespace oneside::network
