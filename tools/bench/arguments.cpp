#include <charconv>

#include "bench/plan.hpp"
#include "common/options.hpp"
#include "platform/settings.hpp"

namespace oneside::bench {
namespace {

using Text = const std::string&;

// In the order of their enumerations.
constexpr std::string_view kOperations[] = {"put",       "get",      "atomic",    "barrier",
                                            "allreduce", "alltoall", "allgather", "reducescatter",
                                            "broadcast", "matrix",   "all"};
constexpr std::string_view kTypes[] = {"uint8",    "int32", "int64", "half",
                                       "bfloat16", "float", "double"};
constexpr std::string_view kCallers[] = {"host", "stream", "thread", "warp", "block", "kernel"};

std::string listed(const auto& names) { return fmt::format("{}", fmt::join(names, ", ")); }

void add_operation(Plan& plan, std::string_view word) {
  constexpr size_t all = std::size(kOperations) - 1;
  const auto chosen = parse_choice<size_t>(kOperations, word);
  for (size_t i = 0; i < all; ++i) {
    if (chosen == i || chosen == all) plan.operations.push_back(static_cast<Operation>(i));
  }
}

double parse_factor(std::string_view text) {
  double factor = 0;
  const auto [rest, error] = std::from_chars(text.begin(), text.end(), factor);
  if (error != std::errc{} || rest != text.end() || !(factor >= 1.001 && factor <= 1e15)) {
    fail(Errc::invalid_argument, "'{}' will not make sizes grow; give a factor like 2 or 1.5",
         text);
  }
  return factor;
}

void parse_offsets(Plan& plan, std::string_view text) {
  constexpr int64_t most = 4095;
  const size_t comma = text.find(',');
  plan.source_offset = plan.dest_offset = parse_integer(text.substr(0, comma), 0, most);
  if (comma != text.npos) plan.dest_offset = parse_integer(text.substr(comma + 1), 0, most);
}

void declare_common(CLI::App& app, Plan& plan) {
  add_parsed(app, "-n", "PES", "PEs to start, with no launcher (one for each GPU, and at least 2)",
             [&](Text text) { plan.n_pes = parse_integer(text, 1, kMaxPes); });
  app.add_flag("--cpu", plan.cpu, "Measure host memory on CPUs");
  app.add_flag("--json", plan.json, "Print JSON in place of the tables");
}

/// Returns false, with the help in `plan`, if that was asked for.
bool parse(CLI::App& app, const std::vector<std::string>& arguments, Plan& plan) {
  try {
    app.parse(std::vector(arguments.rbegin(), arguments.rend()));
  } catch (const CLI::Success&) {
    plan.help = app.help();
    return false;
  } catch (const CLI::ParseError& error) {
    fail(Errc::invalid_argument, "{}; see `{} --help`", error.what(), app.get_name());
  }
  return true;
}

/// The arguments less the word "file", if that stands where an operation could.
std::optional<std::vector<std::string>> after_file(std::vector<std::string> arguments) {
  const auto word =
      std::ranges::find(arguments, "file", [](Text text) { return normalised(text); });
  if (word == arguments.end() || (word != arguments.begin() && word[-1] == "--html")) {
    return std::nullopt;
  }
  arguments.erase(word);
  return arguments;
}

Plan parse_file_plan(const std::vector<std::string>& arguments) {
  Plan plan;
  CLI::App app("Time reading a file into GPU memory, cold and cached, and check its data",
               "oneside bench file");
  app.footer("Example: oneside bench file /data -n 8 --size 4G");
  app.add_option("PATH", plan.file.emplace("."),
                 "A file to read, or a directory for a scratch file (.)")
      ->type_name("");
  add_parsed(app, "--size,-e", "SIZE", "How much of it (4G; 1G on CPUs; less if memory is short)",
             [&](Text text) { plan.file_bytes = parse_size(text); });
  declare_common(app, plan);
  parse(app, arguments, plan);
  return plan;
}

void declare(CLI::App& app, Plan& plan, std::vector<std::string>& operations) {
  app.add_option("OPERATION", operations, listed(kOperations))->type_name("");
  add_parsed(app, "-b,--minbytes", "SIZE", "Smallest size (8)",
             [&](Text text) { plan.min_bytes = parse_size(text); });
  add_parsed(app, "-e,--maxbytes", "SIZE", "Largest size (64M; 1M from a thread or a warp)",
             [&](Text text) { plan.max_bytes = parse_size(text); });
  add_parsed(app, "-f,--stepfactor", "X", "Each size is this many times the last (2)",
             [&](Text text) { plan.factor = parse_factor(text); });
  add_parsed(app, "-d,--datatype", "TYPE", listed(kTypes) + " (float; uint8 for put and get)",
             [&](Text text) { plan.type = parse_choice<Type>(kTypes, text); });
  add_parsed(app, "--from", "CALLER",
             "host, stream, or in a kernel thread, warp or block (kernel is block)",
             [&](Text text) {
               plan.caller = std::min(parse_choice<Caller>(kCallers, text), Caller::block);
             });
  add_parsed(app, "--blocks", "N", "Blocks that share a kernel's puts, gets or atomics (32)",
             [&](Text text) { plan.blocks = parse_integer(text, 1, 4096); });
  add_parsed(app, "--offset", "SRC[,DST]", "Misalign the buffers by this many bytes",
             [&](Text text) { parse_offsets(plan, text); });
  add_parsed(app, "--iters", "N", "Calls in each timing (enough for 10 ms)",
             [&](Text text) { plan.iterations = parse_integer(text, 1, 100'000'000); });
  declare_common(app, plan);
  app.add_option("--html", plan.html, "Also write a page with plots")->type_name("FILE");
}

}  // namespace

Plan parse_plan(const std::vector<std::string>& arguments) {
  if (const auto rest = after_file(arguments)) return parse_file_plan(*rest);
  Plan plan;
  std::vector<std::string> operations;
  CLI::App app("Time operations over a range of sizes, and check their data", "oneside bench");
  app.footer(
      "Example: oneside bench allreduce -b 8 -e 64M -f 2\nFor files: oneside bench file --help");
  declare(app, plan, operations);
  if (!parse(app, arguments, plan)) return plan;

  for (const std::string& word : operations) add_operation(plan, word);
  if (plan.operations.empty()) {
    fail(Errc::invalid_argument, "say what to measure: {}, or file", listed(kOperations));
  }
  if (app.count("-e") == 0) {
    if (plan.caller == Caller::thread || plan.caller == Caller::warp) plan.max_bytes = MiB;
    plan.max_bytes = std::max(plan.max_bytes, plan.min_bytes);
  }
  if (app.count("-b") == 0) plan.min_bytes = std::min(plan.min_bytes, plan.max_bytes);
  if (plan.min_bytes > plan.max_bytes) {
    fail(Errc::invalid_argument, "-b ({}) is above -e ({}); lower -b or raise -e",
         format_size(plan.min_bytes), format_size(plan.max_bytes));
  }
  return plan;
}

std::string_view name_of(Operation operation) { return kOperations[static_cast<int>(operation)]; }
std::string_view name_of(Type type) { return kTypes[static_cast<int>(type)]; }
std::string_view name_of(Caller caller) { return kCallers[static_cast<int>(caller)]; }

}  // namespace oneside::bench
