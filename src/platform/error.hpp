#pragma once

#include <fmt/core.h>

#include <stdexcept>
#include <string>
#include <string_view>

namespace oneside {

enum class Errc {
  invalid_argument,  ///< The caller's mistake.
  no_memory,
  unsupported,  ///< This build or this node cannot do it.
  timeout,
  peer_lost,  ///< Another PE ended while this one needed it.
  system,     ///< The operating system or a driver refused.
};

/// The one exception of this project. Its text is one line: the fact, then the remedy.
class Error : public std::runtime_error {
 public:
  Error(Errc code, const std::string& message) : std::runtime_error(message), code_(code) {}
  Errc code() const { return code_; }

 private:
  Errc code_;
};

[[noreturn]] void throw_error(Errc code, fmt::string_view format, fmt::format_args arguments);

template <class... Args>
[[noreturn]] void fail(Errc code, fmt::format_string<const Args&...> format, const Args&... args) {
  throw_error(code, format, fmt::make_format_args(args...));
}

/// Throws "cannot <action>: <errno's text>", with a remedy where errno suggests one.
[[noreturn]] void fail_errno(std::string_view action);

}  // namespace oneside
