#include "runtime/gpu/kernels.hpp"

#include <mutex>
#include <vector>

extern "C" const char oneside_embedded_kernels[];

namespace oneside {
namespace {

constexpr int kHopper = 90;

/// Of the current context. It stays loaded from one job to the next: on an H100, unloading a module
/// does not give its GPU memory back.
CUmodule load_module() {
  static std::mutex mutex;
  static auto& loaded = *new std::vector<std::pair<Context, CUmodule>>;
  const std::lock_guard lock(mutex);
  std::erase_if(loaded, [](const auto& entry) { return !entry.first.is_alive(); });
  const Context context = Context::current();
  for (const auto& [owner, module] : loaded) {
    if (owner.handle() == context.handle()) return module;
  }
  CUmodule module = nullptr;
  check_cuda(cuda().cuModuleLoadData(&module, oneside_embedded_kernels),
             "load Oneside's kernels (rebuild it on this node)");
  return loaded.emplace_back(context, module).second;
}

}  // namespace

Kernels::Kernels(bool in_pairs) : module_(load_module()) {
  const auto find = [this](const char* name) {
    CUfunction kernel = nullptr;
    check_cuda(cuda().cuModuleGetFunction(&kernel, module_, name), "load one of Oneside's kernels");
    // Not the GPU's version: code for an older one may have been translated for it.
    int version = 0;
    check_cuda(cuda().cuFuncGetAttribute(&version, CU_FUNC_ATTRIBUTE_PTX_VERSION, kernel),
               "look into one of Oneside's kernels");
    return Kernel{kernel, version >= kHopper};
  };
  const auto find_waiting = [&](const char* name) {
    Kernel kernel = find(name);
    kernel.in_pairs = in_pairs && kernel.awaits_predecessor;  // Clusters came with Hopper too.
    return kernel;
  };
  atomic = find("oneside_atomic");
  put_signal = find("oneside_put_signal");
  quiet = find("oneside_quiet");
  take_offer = find("oneside_take_offer");
  strided = find("oneside_strided");
  wait = find_waiting("oneside_wait");
  barrier = find_waiting("oneside_barrier");
  await_members = find_waiting("oneside_await_members");
  move = find_waiting("oneside_move");
  flush_delayed = find("oneside_flush_delayed");
  post = find_waiting("oneside_post");
  post_strided = find_waiting("oneside_post_strided");
  update = find("oneside_update");
  copy = find("oneside_copy");
#define ONESIDE_FIND(name, T, op) \
  reduce_[{Element::name, Operator::op}] = find_waiting("oneside_reduce_" #name "_" #op);
  ONESIDE_REDUCTIONS(ONESIDE_FIND)
#undef ONESIDE_FIND
}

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
  if (kernel.in_pairs) {
    blocks += blocks % 2;
    attributes[count].id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION;
    attributes[count++].value.clusterDim = {2, 1, 1};
  }
  const CUlaunchConfig config{blocks, 1, 1, threads, 1, 1, 0, stream, attributes, count};
  check_cuda(cuda().cuLaunchKernelEx(&config, kernel.function, &argument, nullptr),
             "launch a kernel");
}

}  // namespace oneside
