#pragma once

#include <sys/epoll.h>

#include <algorithm>
#include <array>
#include <span>
#include <vector>

#include "platform/descriptor.hpp"
#include "platform/error.hpp"

namespace oneside::network {

// prepare_to_sleep() gives a descriptor that will be readable when there is progress to make, or
// one of these.

/// There is progress to make now.
inline constexpr int kBusy = -1;
/// There is none now, but nothing will tell when there is, so the caller has to poll.
inline constexpr int kNoWakeUp = -2;

/// Makes one answer of prepare_to_sleep() out of several.
class WakeUpSet {
 public:
  WakeUpSet() : events_(::epoll_create1(EPOLL_CLOEXEC)) {
    if (!events_) fail_errno("open the network");
  }

  int any_of(std::span<const int> answers) {
    if (std::ranges::count(answers, kBusy) != 0) return kBusy;
    return std::ranges::all_of(answers, [&](int answer) { return watch(answer); }) ? events_.get()
                                                                                   : kNoWakeUp;
  }
  int either(int first, int second) { return any_of(std::array{first, second}); }

 private:
  bool watch(int descriptor) {
    if (std::ranges::count(watched_, descriptor) != 0) return true;
    epoll_event event{EPOLLIN, {}};
    if (descriptor == kNoWakeUp ||
        ::epoll_ctl(events_.get(), EPOLL_CTL_ADD, descriptor, &event) != 0)
      return false;
    watched_.push_back(descriptor);
    return true;
  }

  Descriptor events_;
  std::vector<int> watched_;
};

}  // namespace oneside::network
