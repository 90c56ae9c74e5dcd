#include <cerrno>
#include <cstdlib>

#include "doctor/gather/readers.hpp"
#include "topology/nic_plan.hpp"

namespace oneside::doctor {
namespace {

/// By their numbers in CUdevice_attribute.
constexpr std::pair<int, std::optional<bool> GpuFacts::*> kAttributes[] = {
    {116, &GpuFacts::gpudirect},
    {122, &GpuFacts::stream_mem_ops},
    {124, &GpuFacts::dmabuf},
    {128, &GpuFacts::fabric_handles},
};

std::optional<DynamicLibrary> load_cuda() {
  // A client would make a running MPS daemon start a server.
  ::setenv("CUDA_MPS_PIPE_DIRECTORY", "/proc/self/no-mps", 1);
  return DynamicLibrary::try_load("libcuda.so.1");
}

std::string address_of(const DynamicLibrary& cuda, int device) {
  char id[32] = {};
  call_status(cuda, "cuDeviceGetPCIBusId", +id, int{sizeof id - 1}, device);
  return pci_address(id);
}

/// A protection domain of the RDMA device called `name`, or null.
void* open_domain(const DynamicLibrary& verbs, const std::string& name) {
  void** const none = nullptr;
  void** device = verbs.call_or(none, "ibv_get_device_list", static_cast<int*>(nullptr));
  for (; device != nullptr && *device != nullptr; ++device) {
    if (name != verbs.call_or("", "ibv_get_device_name", *device)) continue;
    void* const context = verbs.call_or<void*>(nullptr, "ibv_open_device", *device);
    return context == nullptr ? nullptr : verbs.call_or<void*>(nullptr, "ibv_alloc_pd", context);
  }
  return nullptr;
}

/// What it allocates and registers goes when the child process ends.
Registration register_gpu_memory() {
  constexpr size_t kBytes = 2 * MiB;
  constexpr int kLocalWrite = 1;
  constexpr int kDmaBufHandle = 1;
  const std::optional<DynamicLibrary> cuda = load_cuda();
  const std::optional<DynamicLibrary> verbs = DynamicLibrary::try_load("libibverbs.so.1");
  Registration trial;
  const auto stopped = [&](std::string obstacle) {
    trial.obstacle = std::move(obstacle);
    return trial;
  };
  if (!verbs) return stopped("libibverbs is not installed");
  void* context = nullptr;
  unsigned long long memory = 0;
  if (!cuda || call_status(*cuda, "cuInit", 0U) != 0 ||
      call_status(*cuda, "cuDevicePrimaryCtxRetain", &context, 0) != 0 ||
      call_status(*cuda, "cuCtxSetCurrent", context) != 0 ||
      call_status(*cuda, "cuMemAlloc_v2", &memory, kBytes) != 0) {
    return stopped("CUDA gave no memory on the first GPU");
  }
  const Topology topology = discover_topology();
  const NicPlan plan = plan_nics(topology, {topology.gpu_at(address_of(*cuda, 0))});
  if (plan.pes.empty()) return stopped(plan.why_none);
  trial.device = topology.nics[plan.pes[0].nic].device;
  void* const domain = open_domain(*verbs, trial.device);
  if (domain == nullptr) return stopped("libibverbs cannot open " + trial.device);

  const auto outcome = [&](const char* function, auto... arguments) {
    errno = ENOSYS;
    const void* region =
        verbs->call_or<void*>(nullptr, function, domain, arguments..., kLocalWrite);
    return region != nullptr ? 0 : errno;
  };
  int file = -1;
  trial.dmabuf = call_status(*cuda, "cuMemGetHandleForAddressRange", &file, memory, kBytes,
                             kDmaBufHandle, 0ULL) != 0
                     ? EOPNOTSUPP
                     : outcome("ibv_reg_dmabuf_mr", uint64_t{0}, kBytes, uint64_t{memory}, file);
  trial.peermem = outcome("ibv_reg_mr", reinterpret_cast<void*>(memory), kBytes);
  return trial;
}

}  // namespace

Facts query_cuda() {
  // The doctor reports on every GPU, and judges this variable on its own.
  ::unsetenv("CUDA_VISIBLE_DEVICES");
  Facts facts;
  const std::optional<DynamicLibrary> cuda = load_cuda();
  facts.driver.cuda = cuda ? ProbeResult{ProbeStatus::given, call_status(*cuda, "cuInit", 0U)}
                           : ProbeResult{ProbeStatus::no_library};
  if (!cuda) return facts;
  call_status(*cuda, "cuDriverGetVersion", &facts.driver.cuda_version);
  int count = 0;
  if (facts.driver.cuda.worked()) call_status(*cuda, "cuDeviceGetCount", &count);
  for (int device = 0; device < count; ++device) {
    const std::string address = address_of(*cuda, device);
    if (address.empty()) continue;
    GpuFacts& gpu = facts.gpus[address];
    for (const auto& [number, fact] : kAttributes) {
      if (int value = 0; call_status(*cuda, "cuDeviceGetAttribute", &value, number, device) == 0) {
        gpu.*fact = value != 0;
      }
    }
  }
  return facts;
}

Facts try_registration() {
  Facts facts;
  facts.network.registration = register_gpu_memory();
  return facts;
}

}  // namespace oneside::doctor
