// What MPS demands of the kernels of PEs that share a GPU. No manual says so: these are the rules
// under which an H200 starts a late peer's grid, as GpuProgress checks on a real one.

#include <fmt/format.h>

#include <span>

#include "mock_node/mock_node.hpp"

namespace mock {
namespace {

constexpr unsigned kSmRegisters = 64 << 10;

unsigned cluster_size(const CUlaunchConfig& config) {
  for (const CUlaunchAttribute& attribute : std::span(config.attrs, config.numAttrs)) {
    if (attribute.id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION) return attribute.value.clusterDim.x;
  }
  return 1;
}

}  // namespace

std::set<std::string> launches_under_mps;

int mps_sms() { return std::stoi("0" + variable("MOCK_MPS_SMS")); }

int registers_of(std::string_view kernel) { return kernel.ends_with("_on_grid") ? 80 : 64; }

void check_under_mps(std::string_view kernel, const CUlaunchConfig& config,
                     const oneside::CollectiveLaunch& launch) {
  const unsigned blocks = config.gridDimX;
  const unsigned cluster = cluster_size(config);
  const auto refuse = [&](const char* fault) {
    violated(fmt::format("{} in phase {}, with {} blocks in clusters of {}, {}", kernel,
                         launch.phase, blocks, cluster, fault));
  };
  if (launch.lets_next_start) refuse("lets the next kernel start early");
  if (blocks != oneside::round_up(launch.blocks, cluster)) refuse("has the wrong number of them");
  const bool is_alone_on_sm = 2 * config.blockDimX * registers_of(kernel) > kSmRegisters;
  if (!launch.takes_steps || launch.members_have_come || launch.phase > 0) {
    if (cluster != 1) refuse("need not wait, and yet needs several SMs at once");
    launches_under_mps.insert(launch.takes_steps ? "after all have come" : "between barriers");
  } else if (blocks == 2 && cluster == 2) {
    launches_under_mps.insert("one pair");
  } else if (blocks == cluster && cluster > 2) {
    const bool is_light = 16 * config.blockDimX * registers_of(kernel) <= kSmRegisters;
    launches_under_mps.insert(is_light ? "one light cluster" : "one heavy cluster");
  } else if (static_cast<int>(blocks) == mps_sms() && cluster == 1 && is_alone_on_sm) {
    launches_under_mps.insert("whole share");
  } else {
    refuse("waits for peers as neither one cluster nor a whole share");
  }
}

void check_under_mps(const oneside::CopyLaunch& launch) {
  if (launch.lets_next_start) violated("a copy lets the next kernel start early");
  launches_under_mps.insert("copy");
}

}  // namespace mock
