#include "platform/process_info.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <iterator>
#include <sstream>
#include <vector>

namespace oneside {
namespace {

std::string read_proc_file(pid_t pid, const char* name) {
  std::ostringstream text;
  text << std::ifstream(fmt::format("/proc/{}/{}", pid, name)).rdbuf();
  return text.str();
}

}  // namespace

ProcessStat process_stat(pid_t pid) {
  enum Field : size_t { kState = 3, kParent = 4, kFlags = 9, kExitCode = 52 };  // As in proc(5).
  constexpr long kExiting = 0x4;                                                // PF_EXITING

  // The second field is a name in parentheses, which may hold any character.
  const std::string line = read_proc_file(pid, "stat");
  std::istringstream rest(line.substr(line.rfind(')') + 1));
  std::vector<std::string> fields(std::istream_iterator<std::string>(rest), {});
  fields.resize(kExitCode - kState + 1);
  const auto number = [&](Field field) { return std::atol(fields[field - kState].c_str()); };
  return {fields.front()[0], static_cast<pid_t>(number(kParent)),
          (number(kFlags) & kExiting) != 0 ? static_cast<int>(number(kExitCode)) : 0};
}

std::string command_of(pid_t pid) {
  std::string command = read_proc_file(pid, "cmdline");
  if (!command.empty()) command.pop_back();
  std::ranges::replace_if(
      command, [](unsigned char c) { return c < ' '; }, ' ');
  return command;
}

}  // namespace oneside
