#include "runtime/gpu/kernels.hpp"

#include <mutex>
#include <vector>

#include "runtime/gpu/kernel_launch.hpp"

extern "C" const char oneside_embedded_kernels[];
extern "C" const char oneside_proxy_kernels[];
extern "C" const char oneside_multicast_kernels[];

namespace oneside {
namespace {

constexpr int kHopper = 90;
constexpr unsigned kSmRegisters = 64 << 10;

/// Of the current context. It stays loaded from one job to the next: on an H100, unloading a module
/// does not give its GPU memory back.
CUmodule load_module(const char* image) {
  struct Loaded {
    Context context;
    const char* image;
    CUmodule module;
  };
  static std::mutex mutex;
  static auto& loaded = *new std::vector<Loaded>;
  const std::lock_guard lock(mutex);
  std::erase_if(loaded, [](const auto& entry) { return !entry.context.is_alive(); });
  const Context context = Context::current();
  for (const Loaded& entry : loaded) {
    if (entry.context.handle() == context.handle() && entry.image == image) return entry.module;
  }
  CUmodule module = nullptr;
  check_cuda(cuda().cuModuleLoadData(&module, image),
             "load Oneside's kernels (rebuild it on this node)");
  return loaded.emplace_back(Loaded{context, image, module}).module;
}

}  // namespace

Kernels::Kernels(unsigned cluster) : KernelModule(oneside_embedded_kernels, cluster) {}

CollectiveKernels Kernels::find_collectives(const std::string& suffix) const {
  const auto named = [&](const char* name) { return find_waiting((name + suffix).c_str()); };
  CollectiveKernels found{named("oneside_move"), named("oneside_reduce")};
#define ONESIDE_FIND(name) found.sums[Element::name] = named("oneside_sum_" #name);
  ONESIDE_COMMON_SUMS(ONESIDE_FIND)
#undef ONESIDE_FIND
  return found;
}

ProxyKernels::ProxyKernels(unsigned cluster) : KernelModule(oneside_proxy_kernels, cluster) {}

MulticastKernels::MulticastKernels() : KernelModule(oneside_multicast_kernels, 1) {}

Kernel KernelModule::find(const char* name) const {
  CUfunction kernel = nullptr;
  check_cuda(cuda().cuModuleGetFunction(&kernel, module_, name), "load one of Oneside's kernels");
  // Not the GPU's version: code for an older one may have been translated for it.
  int version = 0;
  check_cuda(cuda().cuFuncGetAttribute(&version, CU_FUNC_ATTRIBUTE_PTX_VERSION, kernel),
             "look into one of Oneside's kernels");
  return Kernel{kernel, version >= kHopper};
}

Kernel KernelModule::find_waiting(const char* name) const {
  Kernel kernel = find(name);
  if (kernel.awaits_predecessor) kernel.cluster = cluster_;  // Clusters came with Hopper too.
  int registers = 0;
  check_cuda(cuda().cuFuncGetAttribute(&registers, CU_FUNC_ATTRIBUTE_NUM_REGS, kernel.function),
             "look into one of Oneside's kernels");
  kernel.is_alone_on_sm = kernel.cluster > 1 && 2 * kKernelThreads * registers > kSmRegisters;
  if (kernel.cluster > 2) {
    // An SM keeps its split of shared memory and cache while a block waits on it, and takes no
    // kernel that prefers more. Waiting teams can cover a small share, so all prefer the same.
    constexpr int kSharedPercent = 14;
    check_cuda(
        cuda().cuFuncSetAttribute(
            kernel.function, CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT, kSharedPercent),
        "set up one of Oneside's kernels");
  }
  return kernel;
}

KernelModule::KernelModule(const char* image, unsigned cluster)
    : module_(load_module(image)), cluster_(cluster) {}

void launch_with(Kernel kernel, unsigned blocks, unsigned threads, CUstream stream,
                 void* argument) {
  // A kernel that waits by itself spares the stream its own wait between two kernels, which PEs on
  // one GPU queue up for. A graph gets plain edges, since not all that read graphs know this kind.
  CUlaunchAttribute attributes[2] = {};
  unsigned count = 0;
  if (kernel.awaits_predecessor && is_outside_capture(stream)) {
    attributes[count].id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
    attributes[count++].value.programmaticStreamSerializationAllowed = 1;
  }
  if (kernel.cluster > 1) {
    blocks = round_up(blocks, kernel.cluster);
    attributes[count].id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION;
    attributes[count++].value.clusterDim = {kernel.cluster, 1, 1};
  }
  const CUlaunchConfig config{blocks, 1, 1, threads, 1, 1, 0, stream, attributes, count};
  check_cuda(cuda().cuLaunchKernelEx(&config, kernel.function, &argument, nullptr),
             "launch a kernel");
}

}  // namespace oneside
