// The mock's devices, contexts and kernels. The kernels are the primitives, compiled for the CPU.

#include <fmt/format.h>

#include <map>
#include <mutex>
#include <set>
#include <sstream>
#include <vector>

#include "collectives/grid_ll.hpp"
#include "collectives/multicast.hpp"
#include "collectives/on_cpu.hpp"
#include "mock_node/mock_node.hpp"
#include "oneside/primitives/device_state.hpp"
#include "oneside/primitives/ll_collective.hpp"
#include "runtime/gpu/kernel_launch.hpp"

namespace mock {
namespace {

using namespace oneside;

DeviceState state = [] {
  DeviceState fresh{};
  fresh.abi = kDeviceAbi;
  return fresh;
}();
thread_local std::vector<CUcontext> contexts{nullptr};

/// The blocks of a grid run one after another.
struct NthBlock {
  unsigned number, blocks;

  unsigned index() const { return number; }
  unsigned count() const { return blocks; }
  void begin() const {}
  bool finish(Thread, uint32_t&, bool) const { return number == blocks - 1; }
};

/// So do the threads of a block, for a multicast kernel's work.
struct NthThread {
  unsigned number, threads;

  unsigned rank() const { return number; }
  unsigned size() const { return threads; }
};

struct ThreadByThread {
  ByMulticast<Multimem> way;
  unsigned threads;
};

void do_share(Thread, NthBlock block, const Members& members, const Collective& call,
              ThreadByThread each, int phase) {
  for (unsigned thread = 0; thread < each.threads; ++thread) {
    begin_kernel();
    do_share(NthThread{thread, each.threads}, block, members, call, each.way, phase);
    end_kernel();
  }
}

void run_collective_kernel(std::string_view name, const CollectiveLaunch& launch,
                           unsigned threads) {
  const Team team(launch.area, state.stride);
  const Collective& call = launch.call;
  const auto run = [&](auto reducer) {
    for (unsigned block = 0; block < launch.blocks; ++block) {
      run_phase(Thread{}, NthBlock{block, launch.blocks}, team, call, reducer, launch.phase,
                launch.members_have_come, launch.takes_steps);
    }
  };
  const Step step{team.next_step, call};
  Offers offers{};
  const auto run_grid = [&](auto reducer) {
    for (unsigned block = 0; block < launch.blocks; ++block) {
      const NthBlock nth{block, launch.blocks};
      offers.prepare(Thread{}, team, call, launch.grid);
      if (!run_on_grid(Thread{}, nth, team, call, reducer, launch.grid, offers,
                       launch.members_have_come))
        run_phase(Thread{}, nth, team, call, reducer, 0, launch.members_have_come);
    }
  };
  if (name.ends_with("_on_grid") && launch.grid.inbox != nullptr) {
    call.reduces() ? run_grid(cpu_reducer(call)) : run_grid(NoReducer{});
  } else if (name == "oneside_await_members" && launch.grid.inbox != nullptr) {
    offers.prepare(Thread{}, team, call, launch.grid);
    offers.make(Thread{}, team, step, launch.grid);
    if (!offers.collect(Thread{}, team, step, launch.grid))
      dissemination_barrier(Thread{}, team, step);
  } else if (name == "oneside_barrier") {
    barrier(Thread{}, team, call);
    if (launch.done != nullptr) *launch.done = 1;
  } else if (name == "oneside_await_members") {
    dissemination_barrier(Thread{}, team, step);
  } else if (launch.phase == kLLCollective) {
    call.reduces() ? run_ll(Thread{}, team, call, cpu_reducer(call))
                   : run_ll(Thread{}, team, call, NoReducer{});
  } else if (name == "oneside_multicast" && variable("MOCK_PLAIN_PE") != std::to_string(pe())) {
    run(ThreadByThread{{team, {call.reduction.element}}, threads});
  } else {
    call.reduces() ? run(cpu_reducer(call)) : run(NoReducer{});
  }
}

}  // namespace

void violated(const std::string& rule) {
  fmt::print(stderr, "mock GPU {}: {}\n", pe(), rule);
  std::abort();
}

std::string variable(const char* name) {
  const char* const value = std::getenv(name);
  return value != nullptr ? value : "";
}

int pe() { return std::stoi(variable("RANK") + variable("ONESIDE_PE")); }

int device() { return mps_sms() != 0 ? 0 : pe(); }

char clique_of(int pe) {
  const std::string cliques = variable("MOCK_CLIQUES");
  return pe < std::ssize(cliques) && cliques[pe] != '.' ? cliques[pe] : '\0';
}

bool fails(const std::string& call) {
  static std::mutex mutex;
  static std::map<std::string, int> counts;
  const std::lock_guard lock(mutex);
  const std::string mine = fmt::format("{}:{}:", call, pe());
  const int count = ++counts[call];
  std::istringstream faults(variable("MOCK_FAULTS"));
  for (std::string fault; faults >> fault;) {
    if (fault.starts_with(mine) && count == std::stoi(fault.substr(mine.size()))) return true;
  }
  return false;
}

}  // namespace mock

namespace {

template <class T, class Value>
CUresult give(T* result, Value value) {
  *result = value;
  return CUDA_SUCCESS;
}

template <class Handle>
Handle any() {
  return reinterpret_cast<Handle>(&mock::state);
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
CUresult cuDeviceGetCount(int* count) { return give(count, 16); }
CUresult cuDeviceGet(CUdevice* device, int number) { return give(device, number); }
CUresult cuDeviceTotalMem(size_t* bytes, CUdevice) { return give(bytes, size_t{1} << 30); }
CUresult cuDeviceGetUuid_v2(CUuuid* uuid, CUdevice device) {
  return give(uuid, CUuuid{{static_cast<char>(device)}});
}
CUresult cuDeviceGetP2PAttribute(int* value, CUdevice_P2PAttribute, CUdevice, CUdevice) {
  return give(value, 1);
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute which, CUdevice) {
  constexpr int kFabricHandles = 128;
  constexpr int kMpsEnabled = 133;
  const int share = mock::mps_sms();
  if (which == CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT) return give(value, share != 0 ? share : 6);
  if (which == kMpsEnabled) return give(value, share != 0);
  if (which == CU_DEVICE_ATTRIBUTE_MULTICAST_SUPPORTED)
    return give(value, share == 0 && !mock::fails("multicast"));
  return give(value, which == CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED ||
                         which == kFabricHandles);
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice) {
  return give(context, any<CUcontext>());
}
CUresult cuCtxGetDevice(CUdevice* device) { return give(device, mock::device()); }
CUresult cuCtxGetId(CUcontext, unsigned long long* id) { return give(id, 1); }
CUresult cuCtxGetCurrent(CUcontext* context) { return give(context, mock::contexts.back()); }
CUresult cuCtxSetCurrent(CUcontext context) { return give(&mock::contexts.back(), context); }
CUresult cuCtxPushCurrent(CUcontext context) {
  return give(&mock::contexts.emplace_back(), context);
}
CUresult cuCtxPopCurrent(CUcontext*) {
  mock::contexts.pop_back();
  return CUDA_SUCCESS;
}

CUresult cuStreamCreateWithPriority(CUstream* stream, unsigned, int) {
  return give(stream, any<CUstream>());
}
CUresult cuMemHostAlloc(void** memory, size_t bytes, unsigned) {
  return give(memory, std::aligned_alloc(4096, (bytes + 4095) / 4096 * 4096));
}
CUresult cuPointerGetAttributes(unsigned, CUpointer_attribute*, void** results,
                                CUdeviceptr address) {
  return give(static_cast<CUdeviceptr*>(results[0]), address);
}
CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream) {
  std::memcpy(reinterpret_cast<void*>(to), reinterpret_cast<void*>(from), bytes);
  return CUDA_SUCCESS;
}
CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t bytes, CUstream) {
  std::memset(reinterpret_cast<void*>(to), value, bytes);
  return CUDA_SUCCESS;
}

CUresult cuModuleGetGlobal(CUdeviceptr* address, size_t*, CUmodule, const char*) {
  return give(address, oneside::address_of(&mock::state));
}
CUresult cuModuleGetFunction(CUfunction* function, CUmodule, const char* name) {
  static std::set<std::string> names;
  const char* const kept = names.emplace(name).first->c_str();
  return give(function, reinterpret_cast<CUfunction>(const_cast<char*>(kept)));
}
CUresult cuFuncGetAttribute(int* value, CUfunction_attribute which, CUfunction function) {
  if (which == CU_FUNC_ATTRIBUTE_PTX_VERSION) return give(value, 90);
  if (which != CU_FUNC_ATTRIBUTE_NUM_REGS) mock::violated("the mock has no such attribute");
  return give(value, mock::registers_of(reinterpret_cast<const char*>(function)));
}
CUresult cuFuncSetAttribute(CUfunction, CUfunction_attribute which, int percent) {
  if (which != CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT || percent < 0 || percent > 100)
    mock::violated("the mock has no such attribute or value");
  return CUDA_SUCCESS;
}

CUresult cuLaunchKernelEx(const CUlaunchConfig* config, CUfunction function, void** arguments,
                          void**) {
  const std::string name = reinterpret_cast<const char*>(function);
  const std::set<std::string> collectives{"oneside_barrier", "oneside_await_members",
                                          "oneside_move", "oneside_reduce", "oneside_multicast"};
  if (mock::contexts.back() == nullptr) mock::violated("a kernel is launched with no context");
  if (name == "oneside_try_multicast") {
    const auto& launch = *static_cast<const oneside::MulticastTrialLaunch*>(arguments[0]);
    mock::begin_kernel();
    oneside::try_multicast(mock::Multimem{oneside::Element::f32}, launch.words, launch.rank);
    mock::end_kernel();
  } else if (collectives.contains(name) || name.starts_with("oneside_sum_") ||
             name.ends_with("_on_grid")) {
    const auto& launch = *static_cast<const oneside::CollectiveLaunch*>(arguments[0]);
    if (mock::mps_sms() != 0) mock::check_under_mps(name, *config, launch);
    mock::run_collective_kernel(name, launch, config->blockDimX);
  } else if (name == "oneside_copy") {
    const auto& launch = *static_cast<const oneside::CopyLaunch*>(arguments[0]);
    if (mock::mps_sms() != 0) mock::check_under_mps(launch);
    std::memcpy(launch.to, launch.from, launch.bytes);
  } else {
    mock::violated("the mock has no kernel " + name);
  }
  return CUDA_SUCCESS;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
