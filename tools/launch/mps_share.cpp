#include "launch/mps_share.hpp"

#include <sys/wait.h>

#include <atomic>
#include <fstream>
#include <random>
#include <thread>

#include "launch/share_trial.hpp"
#include "platform/mapping.hpp"

#if ONESIDE_WITH_CUDA
#include "platform/cuda_driver.hpp"

extern "C" const char oneside_trial_kernels[];
#endif

namespace oneside {
namespace {

using namespace std::chrono_literals;
namespace fs = std::filesystem;

#if ONESIDE_WITH_CUDA
constexpr std::string_view kAction = "try a share of the GPU";
constexpr uint32_t kRounds = 100;

void run_client(ShareTrial& trial, const SharedGpu& gpu, int client) {
  const std::atomic_ref failed(trial.failed);
  CUdevice device = 0;
  check_cuda(cuda().cuDeviceGet(&device, gpu.ordinal), kAction);
  // The driver counts only this client's share, which has a least size.
  const int blocks = device_attribute(device, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
  if (blocks * gpu.clients > gpu.sm_count) return failed.store(1);

  CUcontext context = nullptr;
  CUmodule module = nullptr;
  CUfunction barrier = nullptr;
  CUfunction idle = nullptr;
  check_cuda(cuda().cuDevicePrimaryCtxRetain(&context, device), kAction);
  check_cuda(cuda().cuCtxSetCurrent(context), kAction);
  check_cuda(cuda().cuMemHostRegister(&trial, page_size(), CU_MEMHOSTREGISTER_DEVICEMAP), kAction);
  check_cuda(cuda().cuModuleLoadData(&module, oneside_trial_kernels), kAction);
  check_cuda(cuda().cuModuleGetFunction(&barrier, module, "oneside_trial_barrier"), kAction);
  check_cuda(cuda().cuModuleGetFunction(&idle, module, "oneside_idle"), kAction);
  // With this much, a block has an SM to itself.
  const int shared_bytes =
      device_attribute(device, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
  check_cuda(cuda().cuFuncSetAttribute(barrier, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                       shared_bytes),
             kAction);
  const auto launch = [](CUfunction kernel, unsigned grid, int bytes, void* argument) {
    check_cuda(
        cuda().cuLaunchKernel(kernel, grid, 1, 1, 1, 1, 1, bytes, nullptr, &argument, nullptr),
        kAction);
  };

  const std::atomic_ref ready(trial.ready);
  for (++ready; ready < static_cast<uint32_t>(gpu.clients) && failed == 0;)
    std::this_thread::sleep_for(1ms);
  // Where a share is placed depends on what ran just before, so smaller grids come between.
  std::minstd_rand random(1 + client);
  for (ShareRound round{&trial, client, gpu.clients, 1}; round.number <= kRounds; ++round.number) {
    uint32_t nanoseconds = random() % 200'000;
    if (round.number % 4 != 0) launch(idle, 1 + random() % std::max(blocks, 1), 0, &nanoseconds);
    launch(barrier, blocks, shared_bytes, &round);
    check_cuda(cuda().cuCtxSynchronize(), kAction);
  }
}
#else
void run_client(ShareTrial&, const SharedGpu&, int) {
  fail(Errc::unsupported, "Oneside was built without the CUDA toolkit");
}
#endif

/// Starts all clients, and waits for them.
void run_clients(ShareTrial& trial, const SharedGpu& gpu) {
  for (int client = 0; client < gpu.clients; ++client) {
    const pid_t child = ::fork();
    if (child < 0) fail_errno("start a process");
    if (child != 0) continue;
    try {
      run_client(trial, gpu, client);
      ::_exit(0);
    } catch (const std::exception& error) {
      ::dprintf(STDERR_FILENO, "%s\n", error.what());
      ::_exit(1);
    }
  }
  bool all_ran = true;
  for (int status = 0; ::wait(&status) > 0;) {
    if (status == 0) continue;
    all_ran = false;
    std::atomic_ref(trial.failed).store(1);
  }
  if (!all_ran) fail(Errc::system, "a client of MPS failed");
}

bool fits(const Mps& mps, const SharedGpu& gpu, int percent, int interrupt) {
  const Mapping memory(create_memory_file("oneside-share-trial", page_size()), page_size());
  auto& trial = *reinterpret_cast<ShareTrial*>(memory.data());
  const Captured clients = capture(
      [&] {
        set_variables(mps.variables());
        set_variables({{kShareVariable, std::to_string(percent)}});
        run_clients(trial, gpu);
      },
      Deadline::after(120s), interrupt);
  if (!clients.succeeded) {
    fail(Errc::system, "{}",
         clients.output.empty() ? "its clients do not start"
                                : clients.output.substr(0, clients.output.find('\n')));
  }
  return trial.failed == 0;
}

/// Empty if the user has no cache.
fs::path cache_file(const SharedGpu& gpu) {
  const char* const cache = std::getenv("XDG_CACHE_HOME");
  const char* const home = std::getenv("HOME");
  const fs::path root = cache != nullptr && *cache != '\0' ? fs::path(cache)
                        : home != nullptr                  ? fs::path(home) / ".cache"
                                                           : fs::path();
  if (!root.is_absolute()) return {};
  return root / "oneside" / "mps-shares" / fmt::format("{}-{}", gpu.identity, gpu.clients);
}

}  // namespace

int largest_share(const Mps& mps, const SharedGpu& gpu, int interrupt) {
  const int even = 100 / gpu.clients;
  const fs::path file = cache_file(gpu);
  if (int known = 0; std::ifstream(file) >> known && known >= 1 && known <= even) return known;

  int fitting = 0;
  for (int too_large = even + 1, next = even; next > fitting; next = (fitting + too_large) / 2) {
    (fits(mps, gpu, next, interrupt) ? fitting : too_large) = next;
  }
  // Other work on the GPU can fail a trial, and that must not keep MPS off for good.
  if (std::error_code unwritable; fitting != 0) {
    fs::create_directories(file.parent_path(), unwritable);
    std::ofstream(file) << fitting << '\n';
  }
  return fitting;
}

}  // namespace oneside
