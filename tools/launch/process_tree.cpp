#include "launch/process_tree.hpp"

#include <sys/prctl.h>
#include <sys/wait.h>

#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <map>

#include "platform/deadline.hpp"
#include "platform/process_info.hpp"

namespace oneside {
namespace {

using namespace std::chrono_literals;

bool has_children() {
  siginfo_t ignored{};
  return ::waitid(P_ALL, 0, &ignored, WEXITED | WNOHANG | WNOWAIT) == 0;
}

std::multimap<pid_t, pid_t> children_by_parent() {
  std::multimap<pid_t, pid_t> children;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator("/proc", ignored)) {
    const pid_t pid = std::atoi(entry.path().filename().c_str());
    if (pid > 0) children.emplace(process_stat(pid).parent, pid);
  }
  return children;
}

}  // namespace

void adopt_orphans() { ::prctl(PR_SET_CHILD_SUBREAPER, 1); }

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
