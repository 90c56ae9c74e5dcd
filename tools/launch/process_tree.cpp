#include "launch/process_tree.hpp"

#include <sys/prctl.h>
#include <sys/wait.h>

#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <map>
#include <sstream>

#include "platform/deadline.hpp"

namespace oneside {
namespace {

using namespace std::chrono_literals;

bool has_children() {
  siginfo_t ignored{};
  return ::waitid(P_ALL, 0, &ignored, WEXITED | WNOHANG | WNOWAIT) == 0;
}

/// Fields of /proc/PID/stat, numbered as in proc(5).
enum StatField { kParent = 4, kFlags = 9, kExitCode = 52 };

/// 0 if the process has gone.
long stat_field(pid_t pid, StatField field) {
  std::string line;
  std::getline(std::ifstream(fmt::format("/proc/{}/stat", pid)), line, '\0');
  // The second field is a name in parentheses, which may hold any character.
  std::istringstream fields(line.substr(line.rfind(')') + 1));
  std::string skipped;
  for (int number = 3; number < field; ++number) fields >> skipped;
  long value = 0;
  fields >> value;
  return value;
}

std::multimap<pid_t, pid_t> children_by_parent() {
  std::multimap<pid_t, pid_t> children;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator("/proc", ignored)) {
    const pid_t pid = std::atoi(entry.path().filename().c_str());
    if (pid > 0) children.emplace(stat_field(pid, kParent), pid);
  }
  return children;
}

}  // namespace

void adopt_orphans() { ::prctl(PR_SET_CHILD_SUBREAPER, 1); }

int status_if_dying(pid_t pid) {
  constexpr long exiting = 0x4;  // PF_EXITING
  return (stat_field(pid, kFlags) & exiting) != 0 ? static_cast<int>(stat_field(pid, kExitCode))
                                                  : 0;
}

std::vector<pid_t> descendants(std::span<const pid_t> spared) {
  if (!has_children()) return {};
  auto children = children_by_parent();
  std::vector<pid_t> tree{::getpid()};
  for (size_t i = 0; i < tree.size(); ++i) {
    while (const auto child = children.extract(tree[i])) {
      if (std::find(spared.begin(), spared.end(), child.mapped()) != spared.end()) continue;
      tree.push_back(child.mapped());
    }
  }
  tree.erase(tree.begin());
  return tree;
}

std::vector<pid_t> kill_descendants(std::span<const pid_t> spared) {
  const Deadline deadline = Deadline::after(10s);
  for (Seconds pause = 500us;; pause = std::min<Seconds>(2 * pause, 20ms)) {
    std::vector<pid_t> left = descendants(spared);
    if (left.empty() || deadline.passed()) return left;
    for (const pid_t pid : left) ::kill(pid, SIGKILL);
    Deadline::after(pause).sleep();
    for (const pid_t pid : left) ::waitpid(pid, nullptr, WNOHANG);
  }
}

}  // namespace oneside
