#pragma once

#include <chrono>

#include "transport/ucx/ucx_library.hpp"

namespace oneside::network {

/// UCX prints an error when a TCP connection fails, though the peer may only have ended with its
/// job. This holds such lines back, to go with the failure that follows them: that is said only if
/// the job has no other cause to end. UCX's other lines, and those of its other users in the
/// process, are left alone.
class UcxLog {
 public:
  explicit UcxLog(const UcxLibrary& ucx);
  UcxLog(const UcxLog&) = delete;
  UcxLog& operator=(const UcxLog&) = delete;
  ~UcxLog() { say_held(); }

  /// `all` is every error and warning.
  enum class Lines { tcp_errors, all };

  /// While it lives, the calling thread's lines are held.
  class Scope {
   public:
    explicit Scope(UcxLog& log, Lines lines = Lines::tcp_errors);
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope();
  };

  /// `status`, and after it the lines that are held, which no longer are.
  std::string explain(std::string status);

  /// Says lines that no failure has followed.
  void say_overdue() {
    if (!held_.empty() && std::chrono::steady_clock::now() >= due_) say_held();
  }

 private:
  static ucs_log_func_rc_t on_line(const char* file, unsigned line, const char* function,
                                   ucs_log_level_t level,
                                   const ucs_log_component_config_t* component, const char* format,
                                   va_list arguments);
  void say_held();

  Lines lines_ = Lines::tcp_errors;
  std::string held_;
  std::chrono::steady_clock::time_point due_;
};

}  // namespace oneside::network
