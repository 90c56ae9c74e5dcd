#include "launch/process.hpp"

#include <sched.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <cstring>
#include <filesystem>
#include <sstream>

namespace oneside {
namespace {

namespace fs = std::filesystem;

constexpr int kNotRunnable = 126;
constexpr int kNotFound = 127;

/// The limit that this process started with, once it has been lifted.
std::optional<rlimit> original_file_limit;

bool is_executable(const fs::path& file) {
  std::error_code ignored;
  return fs::is_regular_file(file, ignored) && ::access(file.c_str(), X_OK) == 0;
}

void bind_to(int cpu) {
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(cpu, &one);
  if (::sched_setaffinity(0, sizeof one, &one) != 0) fail_errno("bind a PE to its core");
}

}  // namespace

std::optional<std::string> find_on_path(const std::string& name) {
  const char* const path = std::getenv("PATH");
  std::istringstream directories(path != nullptr ? path : "/usr/local/bin:/usr/bin:/bin");
  for (std::string directory; std::getline(directories, directory, ':');) {
    fs::path file = fs::path(directory.empty() ? "." : directory) / name;
    if (is_executable(file)) return file;
  }
  return std::nullopt;
}

std::string find_program(const std::string& name) {
  const bool bare = name.find('/') == std::string::npos;
  if (const auto found = bare ? find_on_path(name) : std::nullopt) return *found;
  if (is_executable(name)) return bare ? "./" + name : name;
  std::error_code ignored;
  if (!fs::exists(name, ignored)) {
    throw CannotRun(kNotFound, fmt::format("no such program: '{}'; {}", name,
                                           bare ? "give its path, or put its directory on PATH"
                                                : "check the path, or build it first"));
  }
  throw CannotRun(kNotRunnable,
                  fs::is_directory(name, ignored)
                      ? fmt::format("'{}' is a directory; name the program to run", name)
                      : fmt::format("'{0}' is not executable; try `chmod +x {0}`", name));
}

size_t lift_file_limit() {
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  original_file_limit = limit;
  limit.rlim_cur = limit.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &limit);
  return limit.rlim_cur;
}

void set_variables(const Variables& variables) {
  for (const auto& [name, value] : variables) ::setenv(name.c_str(), value.c_str(), 1);
}

void execute(const std::vector<std::string>& command) {
  const std::string file = find_program(command.at(0));
  std::vector<char*> arguments;
  arguments.reserve(command.size() + 1);
  for (const std::string& word : command) arguments.push_back(const_cast<char*>(word.c_str()));
  arguments.push_back(nullptr);
  if (original_file_limit) ::setrlimit(RLIMIT_NOFILE, &*original_file_limit);
  ::execv(file.c_str(), arguments.data());
  const char* reason = std::strerror(errno);
  if (errno == ENOENT) reason = "the interpreter that it names is missing; check its #! line";
  if (errno == ENOEXEC)
    reason = "it is not a valid executable for this node; a script needs a #! line";
  throw CannotRun(kNotRunnable, fmt::format("cannot run '{}': {}", command[0], reason));
}

pid_t spawn(const Spawn& what) {
  Pipe errors = what.confirm ? Pipe::create() : Pipe{};
  const pid_t child = fork_child(
      [&] {
        for (int stream = 0; stream < 3; ++stream) ::dup2(what.streams[stream], stream);
        set_variables(what.variables);
        if (what.cpu >= 0) bind_to(what.cpu);
        execute(what.command);
      },
      what.confirm ? errors.write_end.get() : STDERR_FILENO);
  errors.write_end = {};
  const std::string reason = what.confirm ? read_to_end(errors.read_end).value_or("") : "";
  if (!reason.empty()) throw CannotRun(kNotRunnable, reason);
  return child;
}

int shell_status(int wait_status) {
  return WIFSIGNALED(wait_status) ? 128 + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
}

}  // namespace oneside
