#include "launch/mps.hpp"

#include <sys/wait.h>

#include <sstream>

#include "launch/process_tree.hpp"
#include "platform/mapping.hpp"

namespace oneside {
namespace {

using namespace std::chrono_literals;
namespace fs = std::filesystem;

constexpr const char* kControl = "nvidia-cuda-mps-control";
constexpr const char* kPipeVariable = "CUDA_MPS_PIPE_DIRECTORY";
constexpr const char* kDefaultPipeDirectory = "/tmp/nvidia-mps";
constexpr const char* kListServers = "get_server_list";
constexpr Seconds kStartTime = 10s;

std::string first_line(const std::string& text) { return text.substr(0, text.find('\n')); }

}  // namespace

Captured Mps::control(const std::vector<std::string>& arguments, const std::string& input,
                      Deadline deadline, int interrupt) const {
  return capture(
      [&] {
        const Descriptor script = create_memory_file("mps-commands", 0);
        if (::pwrite(script.get(), input.data(), input.size(), 0) < 0) fail_errno("instruct MPS");
        ::dup2(script.get(), STDIN_FILENO);
        set_variables(variables_);
        std::vector<std::string> command{kControl};
        command.insert(command.end(), arguments.begin(), arguments.end());
        execute(command);
      },
      deadline, interrupt);
}

std::vector<pid_t> Mps::list(const std::string& request, Deadline deadline) const {
  std::istringstream answer(control({}, request + "\n", deadline).output);
  std::vector<pid_t> pids;
  for (pid_t pid = 0; answer >> pid;) pids.push_back(pid);
  return pids;
}

std::optional<Mps> Mps::find_running(int interrupt) {
  const char* const configured = std::getenv(kPipeVariable);
  const fs::path directory = configured != nullptr ? configured : kDefaultPipeDirectory;
  if (std::error_code ignored; !fs::exists(directory / "control", ignored)) return std::nullopt;
  Mps mps({});
  // A container may be given a daemon's socket without the tool to ask it anything.
  if (!find_on_path(kControl)) return mps;
  const Captured answer =
      mps.control({}, std::string(kListServers) + "\n", Deadline::after(kStartTime), interrupt);
  return answer.succeeded ? std::optional(mps) : std::nullopt;
}

Mps Mps::start(const fs::path& directory, int interrupt) {
  if (!find_on_path(kControl)) fail(Errc::unsupported, "{} is not on PATH", kControl);
  Mps mps({{kPipeVariable, directory / "pipe"}, {"CUDA_MPS_LOG_DIRECTORY", directory / "log"}});
  for (const auto& [name, subdirectory] : mps.variables_) fs::create_directory(subdirectory);

  const Deadline deadline = Deadline::after(kStartTime);
  Captured answer = mps.control({"-d"}, "", deadline, interrupt);
  // The daemon detaches before it listens.
  while (answer.succeeded && !deadline.passed() && !readable(interrupt)) {
    const bool up =
        mps.control({}, std::string(kListServers) + "\n", deadline, interrupt).succeeded;
    while (::waitpid(-1, nullptr, WNOHANG) > 0) continue;
    mps.processes_ = descendants();
    if (up) return mps;
    if (mps.processes_.empty()) break;
    Deadline::after(5ms).sleep();
  }
  kill_descendants();
  fail(Errc::system, "{}: {}", kControl,
       answer.output.empty() ? "its daemon does not answer" : first_line(answer.output));
}

void Mps::terminate_clients(const std::vector<pid_t>& pids, Deadline deadline) const {
  if (pids.empty()) return;
  std::string commands;
  for (const pid_t server : list(kListServers, deadline)) {
    for (const pid_t client : list(fmt::format("get_client_list {}", server), deadline)) {
      if (std::find(pids.begin(), pids.end(), client) == pids.end()) continue;
      commands += fmt::format("terminate_client {} {}\n", server, client);
    }
  }
  if (!commands.empty()) control({}, commands, deadline);
}

void Mps::quit(Deadline deadline) const {
  if (variables_.empty()) return;
  control({}, "quit\n", deadline);
  for (pid_t reaped = 0; reaped >= 0 && !deadline.passed();) {
    reaped = ::waitpid(-1, nullptr, WNOHANG);
    if (reaped == 0) Deadline::after(2ms).sleep();
  }
}

}  // namespace oneside
