#pragma once

#include "platform/error.hpp"
#include "platform/log.hpp"

namespace oneside {

inline constexpr int kUsageStatus = 2;

/// Runs a program's whole work, and turns an exception into one line and a status.
template <class Work>
int exit_status_of(Work work) {
  try {
    return work();
  } catch (const Error& error) {
    say(error.what());
    return error.code() == Errc::invalid_argument ? kUsageStatus : 1;
  } catch (const std::exception& error) {
    say(error.what());
    return 1;
  }
}

}  // namespace oneside
