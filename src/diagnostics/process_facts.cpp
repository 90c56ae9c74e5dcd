#include "diagnostics/process_facts.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <fstream>
#include <sstream>

namespace oneside {
namespace {

std::string read_entry(int pid, const char* name) {
  std::ostringstream text;
  text << std::ifstream(fmt::format("/proc/{}/{}", pid, name)).rdbuf();
  return text.str();
}

}  // namespace

ProcessFacts facts_of(int pid) {
  const std::string line = read_entry(pid, "stat");
  ProcessFacts facts;
  if (const size_t name_end = line.rfind(')'); name_end != std::string::npos) {
    std::istringstream(line.substr(name_end + 1)) >> facts.state >> facts.parent;
  }
  return facts;
}

std::string command_of(int pid) {
  std::string command = read_entry(pid, "cmdline");
  if (!command.empty()) command.pop_back();
  std::ranges::replace_if(
      command, [](unsigned char c) { return c < ' '; }, ' ');
  return command;
}

}  // namespace oneside
