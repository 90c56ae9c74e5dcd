#pragma once

#include <optional>

#include "platform/error.hpp"

namespace oneside::io {

/// An Error that keeps its number, for the APIs that hand one back.
class Failure : public Error {
 public:
  /// `number` is an errno. `cuda_result` is the CUresult if the GPU's driver was the cause.
  Failure(int number, const std::string& message, int cuda_result = 0)
      : Error(Errc::system, message), number_(number), cuda_result_(cuda_result) {}

  /// "cannot <action>: <the number's text>".
  static Failure of_system(int number, std::string_view action);
  /// The exception that is being handled, whichever kind of std::exception it is.
  static Failure current();

  int number() const { return number_; }
  int cuda_result() const { return cuda_result_; }

 private:
  int number_;
  int cuda_result_;
};

/// Returns a system call's `result`, unless it is negative: then it throws, with errno.
template <class Result>
Result checked(Result result, std::string_view action) {
  if (result < 0) throw Failure::of_system(errno, action);
  return result;
}

/// Runs `body`, and gives what it threw.
template <class Body>
std::optional<Failure> failure_of(Body body) {
  try {
    body();
    return std::nullopt;
  } catch (const std::exception&) {
    return Failure::current();
  }
}

}  // namespace oneside::io
