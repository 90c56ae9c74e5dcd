#include "launch/process_tree.hpp"

#include <sys/prctl.h>
#include <sys/wait.h>

#include <cctype>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <map>
#include <sstream>

#include "bootstrap/deadline.hpp"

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
    const std::string name = entry.path().filename();
    if (std::isdigit(static_cast<unsigned char>(name[0])) == 0) continue;
    // "PID (NAME) STATE PARENT ...", where NAME may hold any character.
    std::string line;
    std::getline(std::ifstream(entry.path() / "stat"), line, '\0');
    std::istringstream fields(line.substr(line.rfind(')') + 1));
    char state = 0;
    if (pid_t parent = 0; fields >> state >> parent) children.emplace(parent, std::stoi(name));
  }
  return children;
}

}  // namespace

void adopt_orphans() { ::prctl(PR_SET_CHILD_SUBREAPER, 1); }

std::vector<pid_t> descendants(std::span<const pid_t> spared) {
  if (!has_children()) return {};
  auto children = children_by_parent();
  std::vector<pid_t> family{::getpid()};
  for (size_t i = 0; i < family.size(); ++i) {
    while (const auto child = children.extract(family[i])) {
      if (std::find(spared.begin(), spared.end(), child.mapped()) != spared.end()) continue;
      family.push_back(child.mapped());
    }
  }
  family.erase(family.begin());
  return family;
}

std::vector<pid_t> kill_descendants(std::span<const pid_t> spared) {
  const Deadline patience = Deadline::after(10s);
  for (Seconds pause = 500us;; pause = std::min<Seconds>(2 * pause, 20ms)) {
    std::vector<pid_t> left = descendants(spared);
    if (left.empty() || patience.passed()) return left;
    for (const pid_t pid : left) ::kill(pid, SIGKILL);
    Deadline::after(pause).sleep();
    for (const pid_t pid : left) ::waitpid(pid, nullptr, WNOHANG);
  }
}

}  // namespace oneside
