#pragma once

#include <functional>
#include <memory>
#include <string_view>

#include "platform/deadline.hpp"

namespace oneside {

/// Keeps an exchange with a stopped PE from being a silent hang. Until the job can report on its
/// waits they have a limit, and from then on they are recorded.
struct WaitPolicy {
  /// The calling thread shows as waiting for as long as the result lives.
  using Record = std::function<std::shared_ptr<void>()>;

  Seconds limit{0};  ///< 0 is none.
  Record record = nullptr;

  struct Wait {
    Deadline deadline;
    std::shared_ptr<void> record;

    /// For a transfer with `whom` that has failed.
    void fail_if_over(std::string_view whom) const {
      if (!deadline.passed()) return;
      fail(Errc::timeout,
           "{} called init but has not finished it; is a PE stopped? "
           "ONESIDE_INIT_TIMEOUT allows more time",
           whom);
    }
  };
  Wait begin() const { return {Deadline::within(limit), record ? record() : nullptr}; }
};

}  // namespace oneside
