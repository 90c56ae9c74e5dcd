#include <fmt/core.h>

#include "cli/commands.hpp"
#include "cli/paths_report.hpp"
#include "platform/log.hpp"
#include "platform/settings.hpp"
#include "topology/gpus.hpp"
#include "topology/resources.hpp"

namespace oneside {
namespace {

void print_devices(const GpuSurvey& survey) {
  fmt::print("Devices\n  CPUs      {}, with {} of memory\n", usable_cpus(),
             format_size(usable_memory()));
  if (survey.gpus.empty()) return fmt::print("  GPUs      none: {}\n", survey.why_none);
  fmt::print("  Driver    CUDA {}.{}\n", survey.driver_version / 1000,
             survey.driver_version % 1000 / 10);
  for (size_t i = 0; i < survey.gpus.size(); ++i) {
    const Gpu& gpu = survey.gpus[i];
    fmt::print("  GPU {:<5} {}, sm_{}, {} SMs, {}, {}\n", i, gpu.name, gpu.capability, gpu.sm_count,
               format_size(gpu.memory), gpu.uuid);
  }
}

void print_paths(const Settings& settings, const std::vector<Gpu>& gpus) {
  const std::vector<PathLine> lines = describe_paths(settings, gpus);
  fmt::print("\nPaths between PEs\n");
  for (const auto& [subject, words] : lines) fmt::print("  {:<9} {}\n", subject, words);
}

int print_info() {
  const Settings settings = Settings::from_environment();
  fmt::print("Build\n  Oneside   {}\n  Compiler  {}\n  CUDA      {}\n\n", ONESIDE_RELEASE,
             ONESIDE_BUILD_COMPILER, ONESIDE_BUILD_CUDA);
  const GpuSurvey survey = survey_gpus();
  print_devices(survey);
  print_paths(settings, survey.gpus);
  fmt::print("\nSettings\n{}", settings_listing(settings));
  point_out_misspelt_settings();
  return 0;
}

}  // namespace

Action declare_info(CLI::App& /*command*/) { return print_info; }

}  // namespace oneside
