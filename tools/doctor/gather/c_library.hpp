#pragma once

#include <optional>

#include "platform/dynamic_library.hpp"
#include "platform/error.hpp"

namespace oneside::doctor {

/// A C library called by name, with no header, so that a build without NVIDIA's toolkit still
/// examines GPUs. The arguments' types must be the function's own.
class CLibrary {
 public:
  static constexpr int kNoSuchFunction = 999;

  explicit CLibrary(const char* name) {
    try {
      library_.emplace(name);
    } catch (const Error&) {
      library_.reset();
    }
  }

  bool loaded() const { return library_.has_value(); }

  /// For a function that returns a status.
  template <class... Arguments>
  int call(const char* name, Arguments... arguments) const {
    return call_or(kNoSuchFunction, name, arguments...);
  }

  template <class Result, class... Arguments>
  Result call_or(Result absent, const char* name, Arguments... arguments) const {
    void* const function = library_ ? library_->find(name) : nullptr;
    return function == nullptr ? absent
                               : reinterpret_cast<Result (*)(Arguments...)>(function)(arguments...);
  }

 private:
  std::optional<DynamicLibrary> library_;
};

}  // namespace oneside::doctor
