#include "transport/ucx/ucx_log.hpp"

#include <array>
#include <cstdio>
#include <mutex>
#include <utility>

#include "platform/log.hpp"

namespace oneside::network {
namespace {

using namespace std::chrono_literals;

/// UCX reports a failure within a few turns of printing its cause.
constexpr auto kLongestHold = 1s;
constexpr size_t kMostHeldBytes = 2048;

thread_local UcxLog* holder = nullptr;

bool is_about_tcp(std::string_view file) {
  file.remove_prefix(file.rfind('/') + 1);
  return file == "sock.c" || file.starts_with("tcp_");
}

}  // namespace

UcxLog::UcxLog(const UcxLibrary& ucx) {
  // UCX can only remove the newest handler, which may be another's by then.
  static std::once_flag once;
  std::call_once(once, ucx.ucs_log_push_handler, on_line);
}

UcxLog::Scope::Scope(UcxLog& log, Lines lines) {
  holder = &log;
  log.lines_ = lines;
}

UcxLog::Scope::~Scope() { holder = nullptr; }

ucs_log_func_rc_t UcxLog::on_line(const char* file, unsigned /*line*/, const char* /*function*/,
                                  ucs_log_level_t level,
                                  const ucs_log_component_config_t* /*component*/,
                                  const char* format, va_list arguments) {
  if (holder == nullptr || holder->held_.size() > kMostHeldBytes) return UCS_LOG_FUNC_RC_CONTINUE;
  const bool wanted = holder->lines_ == Lines::all
                          ? level == UCS_LOG_LEVEL_ERROR || level == UCS_LOG_LEVEL_WARN
                          : level == UCS_LOG_LEVEL_ERROR && is_about_tcp(file);
  if (!wanted) return UCS_LOG_FUNC_RC_CONTINUE;
  std::array<char, 512> text{};
  std::vsnprintf(text.data(), text.size(), format, arguments);
  if (holder->held_.empty()) {
    holder->due_ = std::chrono::steady_clock::now() + kLongestHold;
  } else {
    holder->held_ += "; ";
  }
  holder->held_ += text.data();
  return UCS_LOG_FUNC_RC_STOP;
}

std::string UcxLog::explain(std::string status) {
  if (!held_.empty()) status += ": " + std::exchange(held_, {});
  return status;
}

void UcxLog::say_held() {
  if (!held_.empty()) say(explain("UCX reports"));
}

}  // namespace oneside::network
