// A PE with the bootstrap layer and nothing above it, so that a test decides what the launcher
// hears. It bootstraps with the others, and then does what the argument for its number says; the
// last argument serves all the rest.
//
//   print     print its number and the count
//   exchange  check a file from every other PE
//   wait      print "ready", and follow once a peer or the launcher hangs up
//   exit=N    exit with N
//   end=N     end the job with N, as global_exit does

#include <fmt/core.h>

#include "bootstrap/bootstrap.hpp"
#include "bootstrap/launcher_link.hpp"
#include "platform/log.hpp"
#include "platform/mapping.hpp"

namespace oneside {
namespace {

int exchange_files(Bootstrap& bootstrap) {
  const std::vector<Descriptor> files =
      bootstrap.island().exchange(create_memory_file("probe", bootstrap.pe()));
  for (int pe = 0; pe < bootstrap.n_pes(); ++pe) {
    if (::lseek(files[pe].get(), 0, SEEK_END) != pe) return 1;
  }
  return 0;
}

/// For each PE, a pipe that hangs up when its process ends.
std::vector<Descriptor> exchange_lifelines(Bootstrap& bootstrap) {
  int ends[2];
  if (::pipe(ends) != 0) fail_errno("make a pipe");
  return bootstrap.island().exchange(Descriptor(ends[0]));
}

int wait_and_follow(const Bootstrap& bootstrap, std::span<const Descriptor> lifelines,
                    const LauncherLink& launcher) {
  std::vector<pollfd> events{{launcher.socket(), POLLRDHUP, 0}};
  for (const Descriptor& lifeline : lifelines) events.push_back({lifeline.get(), POLLIN, 0});
  ::dprintf(STDOUT_FILENO, "ready\n");
  Deadline::after(std::chrono::minutes(1)).wait(events);
  ::dprintf(STDOUT_FILENO, "PE %d left in good order\n", bootstrap.pe());
  launcher.announce_follower();
  return 99;
}

int probe(std::span<char*> arguments) {
  const Settings settings = Settings::from_environment();
  const std::optional<LauncherLink> launcher = LauncherLink::connect(settings);
  Bootstrap bootstrap(bootstrap_info_from_environment(settings), settings.init_timeout);
  const std::string action = arguments[std::min<size_t>(bootstrap.pe() + 1, arguments.size() - 1)];
  if (action == "exchange") return exchange_files(bootstrap);
  if (action == "print") {
    fmt::print("{} of {}\n", bootstrap.pe(), bootstrap.n_pes());
    return 0;
  }
  const std::vector<Descriptor> lifelines = exchange_lifelines(bootstrap);
  if (action == "wait" && launcher) return wait_and_follow(bootstrap, lifelines, *launcher);
  const int status = std::stoi(action.substr(action.find('=') + 1));
  if (action.starts_with("end=") && launcher) launcher->announce_exit(status);
  return status;
}

}  // namespace
}  // namespace oneside

int main(int argc, char** argv) {
  try {
    return oneside::probe({argv, argv + argc});
  } catch (const std::exception& error) {
    oneside::say(error.what());
    return 1;
  }
}
