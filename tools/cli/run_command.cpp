#include <CLI/CLI.hpp>
#include <memory>

#include "cli/commands.hpp"
#include "launch/launch.hpp"
#include "platform/error.hpp"
#include "platform/settings.hpp"

namespace oneside {
namespace {

/// Adds an option whose text goes to `take`, and is named in any error.
template <class Take>
CLI::Option* add_parsed(CLI::App& command, const std::string& names, const char* help,
                        const Take& take) {
  const auto named_take = [=](const std::string& text) {
    try {
      take(text);
    } catch (const Error& error) {
      fail(error.code(), "{}: {}", names.substr(0, names.find(',')), error.what());
    }
  };
  return command.add_option_function<std::string>(names, named_take, help);
}

}  // namespace

Action declare_run(CLI::App& command) {
  const auto plan = std::make_shared<LaunchPlan>();
  add_parsed(command, "-n", "Number of PEs",
             [plan](const std::string& text) {
               plan->n_pes = static_cast<int>(parse_integer(text, 1, kMaxPes));
             })
      ->type_name("N")
      ->required();
  command.add_flag("--cpu", plan->cpu, "Put the symmetric heap in host memory and use no GPU");
  command.add_flag("--mpi", plan->mpi, "Start an MPI program, through mpirun");
  command.add_flag("--network", plan->network,
                   "Reach every other PE through the network, as if each had its own node");
  command.add_flag("--check", plan->check, "Check bounds and lifetimes, and reorder operations");
  add_parsed(command, "--timeout", "End the job, with a report, once a wait has lasted this long",
             [plan](const std::string& text) { plan->timeout = parse_seconds(text); })
      ->type_name("SECONDS");
  // Everything from the program's name on stays unparsed. The positional accepts nothing, since
  // CLI11 would split and unquote its words; it shows in the help, and lets "--" end the options.
  command.prefix_command()->validate_positionals();
  command.add_option("PROGRAM", "The program, and then its arguments")
      ->expected(1)
      ->check([](const std::string&) { return "left unparsed"; });

  return [plan, &command] {
    plan->command = command.remaining();
    const std::string first = plan->command.empty() ? "" : plan->command[0];
    if (first == "--") {
      plan->command.erase(plan->command.begin());
    } else if (first.starts_with('-')) {
      fail(Errc::invalid_argument, "there is no option {}; see `oneside run --help`", first);
    }
    return launch(*plan);
  };
}

}  // namespace oneside
