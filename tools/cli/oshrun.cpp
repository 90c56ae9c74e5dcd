// OpenSHMEM's launcher. Its options follow Open MPI's, whose "-np" and two-word "--mca" no ordinary
// option parser takes.

#include <unistd.h>

#include <algorithm>
#include <climits>
#include <deque>
#include <sstream>

#include "common/exit_status.hpp"
#include "launch/launch.hpp"
#include "platform/settings.hpp"
#include "topology/resources.hpp"

namespace oneside {
namespace {

constexpr const char* kUsage = R"(Start an OpenSHMEM program on this node
Usage: oshrun [OPTIONS] PROGRAM ARGS...

  -np N, -n N       Number of PEs; by default one for each CPU
  -x NAME[=VALUE]   Set a variable for the PEs, which inherit all the others
  --bind-to core    Keep each PE on a core of its own, as far as there are cores
  --network         Reach every other PE through the network
  -wdir DIRECTORY   Run the PEs there
  -H, --host HOSTS  Accepted if every one is this node
  --help, --version

Open MPI's other options for placing and tuning processes are accepted and ignored, among them
--allow-run-as-root, --oversubscribe, --map-by X and --mca NAME VALUE.
)";

struct IgnoredOption {
  std::string_view name;
  int values;
};

constexpr IgnoredOption kIgnoredOptions[] = {
    {"allow-run-as-root", 0},
    {"oversubscribe", 0},
    {"use-hwthread-cpus", 0},
    {"report-bindings", 0},
    {"quiet", 0},
    {"q", 0},
    {"map-by", 1},
    {"rank-by", 1},
    {"mca", 2},
    {"gmca", 2},
    {"prtemca", 2},
    {"pmixmca", 2},
};

/// `hosts` is like "localhost:4,localhost".
void require_this_node(const std::string& hosts) {
  char own_name[HOST_NAME_MAX + 1] = {};
  ::gethostname(own_name, HOST_NAME_MAX);
  std::istringstream list(hosts);
  for (std::string entry; std::getline(list, entry, ',');) {
    const std::string host = entry.substr(0, entry.find(':'));
    if (host == "localhost" || host == "127.0.0.1" || host == own_name) continue;
    fail(Errc::invalid_argument, "oshrun starts PEs only on this node; leave out host {}", host);
  }
}

class CommandLine {
 public:
  CommandLine(int argc, char** argv) : words_(argv + 1, argv + argc) {}

  /// The next option's name, without its dashes; empty once the program is next.
  std::string next_option() {
    if (words_.empty() || !words_[0].starts_with('-')) return "";
    option_ = take();
    if (const size_t equals = option_.find('='); equals != std::string::npos) {
      words_.push_front(option_.substr(equals + 1));
      option_.resize(equals);
    }
    return option_.substr(std::min(option_.find_first_not_of('-'), option_.size()));
  }

  std::string take() {
    if (words_.empty()) fail(Errc::invalid_argument, "a value is missing");
    std::string word = std::move(words_.front());
    words_.pop_front();
    return word;
  }

  const std::string& option() const { return option_; }
  std::vector<std::string> rest() const { return {words_.begin(), words_.end()}; }

 private:
  std::deque<std::string> words_;
  std::string option_;
};

void apply_option(const std::string& name, CommandLine& line, LaunchPlan& plan) {
  if (name == "np" || name == "n" || name == "c" || name == "N") {
    plan.n_pes = static_cast<int>(parse_integer(line.take(), 1, kMaxPes));
  } else if (name == "x") {
    const std::string assignment = line.take();
    if (const size_t equals = assignment.find('='); equals != std::string::npos) {
      plan.variables.emplace_back(assignment.substr(0, equals), assignment.substr(equals + 1));
    }
  } else if (name == "network") {
    plan.network = true;
  } else if (name == "wdir" || name == "wd") {
    const std::string directory = line.take();
    if (::chdir(directory.c_str()) != 0) fail_errno("enter " + directory);
  } else if (name == "bind-to") {
    const std::string place = normalised(line.take());
    const bool one_cpu = place.starts_with("core") || place.starts_with("hwthread");
    plan.cpus = one_cpu ? cpus_by_core() : std::vector<int>{};
  } else if (name == "H" || name == "host") {
    require_this_node(line.take());
  } else {
    const auto* const ignored = std::ranges::find(kIgnoredOptions, name, &IgnoredOption::name);
    if (ignored == std::end(kIgnoredOptions)) {
      fail(Errc::invalid_argument, "there is no such option; see `oshrun --help`");
    }
    for (int i = 0; i < ignored->values; ++i) line.take();
  }
}

int oshrun(CommandLine line) {
  LaunchPlan plan;
  plan.n_pes = std::min(usable_cpus(), kMaxPes);
  plan.use_gpus = false;
  for (std::string name; !(name = line.next_option()).empty();) {
    if (name == "help" || name == "h" || name == "version" || name == "V") {
      fmt::print("{}", name[0] == 'h' ? kUsage : "oshrun (Oneside) " ONESIDE_RELEASE "\n");
      return 0;
    }
    try {
      apply_option(name, line, plan);
    } catch (const Error& error) {
      fail(error.code(), "{}: {}", line.option(), error.what());
    }
  }
  plan.command = line.rest();
  return launch(plan);
}

}  // namespace
}  // namespace oneside

int main(int argc, char** argv) {
  return oneside::exit_status_of([&] { return oneside::oshrun({argc, argv}); });
}
