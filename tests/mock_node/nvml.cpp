// What NVML says of the clique that MOCK_CLIQUES gives this PE.

#include <cstdlib>
#include <cstring>

#include "topology/clique.hpp"

extern "C" {
int nvmlInit_v2() { return 0; }
int nvmlDeviceGetHandleByPciBusId_v2(const char* /*address*/, void** /*device*/) { return 0; }

/// Its cliques are all of one cluster.
int nvmlDeviceGetGpuFabricInfo(void* /*device*/, oneside::FabricInfo* info) {
  const char clique = std::getenv("MOCK_CLIQUES")[std::strtol(std::getenv("RANK"), nullptr, 10)];
  *info = {{static_cast<unsigned char>(clique != '.')},
           0,
           static_cast<unsigned>(clique),
           info->kCompleted};
  return 0;
}
}
