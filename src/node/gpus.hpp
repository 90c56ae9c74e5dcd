#pragma once

#include <cstddef>
#include <string>
#include <vector>

namespace oneside {

struct Gpu {
  std::string name;
  std::string uuid;  ///< As nvidia-smi spells it: "GPU-...".
  size_t memory = 0;
  int multiprocessors = 0;
  int capability = 0;  ///< 90 for compute capability 9.0.
};

struct GpuSurvey {
  std::vector<Gpu> gpus;   ///< By CUDA's device number.
  int driver_version = 0;  ///< 13000 for CUDA 13.0.
  std::string why_none;    ///< Set when `gpus` is empty.
};

/// The GPUs that this process can use. This initialises the CUDA driver, which then keeps the
/// MPS settings that it saw and does not survive a fork.
GpuSurvey survey_gpus();

}  // namespace oneside
