// The kernels of a trial of MPS shares.

#include "launch/share_trial.hpp"

namespace {

/// Far longer than any other process keeps a GPU to itself.
constexpr uint64_t kTimeoutNanoseconds = 100'000'000;

__device__ unsigned blocks_running;

__device__ uint64_t now() {
  uint64_t nanoseconds = 0;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(nanoseconds));
  return nanoseconds;
}

}  // namespace

/// Ends once every block of every client's grid has started, or the trial has failed.
extern "C" __global__ void oneside_trial_barrier(oneside::ShareRound round) {
  volatile oneside::ShareTrial& trial = *round.trial;
  const uint64_t start = now();
  if (atomicInc(&blocks_running, gridDim.x - 1) == gridDim.x - 1)
    trial.resident[round.client] = round.number;
  for (int client = 0; client < round.clients; ++client) {
    while (trial.resident[client] < round.number && trial.failed == 0) {
      if (now() - start > kTimeoutNanoseconds) trial.failed = 1;
      __nanosleep(5000);
    }
  }
}

extern "C" __global__ void oneside_idle(uint32_t nanoseconds) {
  for (const uint64_t start = now(); now() - start < nanoseconds;) __nanosleep(1000);
}
