#include "runtime/gpu/gpu_ibgda.hpp"

#include "diagnostics/wait_sampler.hpp"
#include "heap/agreement.hpp"
#include "platform/log.hpp"
#include "runtime/gpu/kernel_launch.hpp"
#include "runtime/job.hpp"
#include "transport/ibgda/ibgda.hpp"
#include "transport/transport_choice.hpp"

namespace oneside {
namespace {

/// Null if there is none.
const char* obstacle_to_ibgda(const GpuEngine& gpu, const RdmaFacts& facts,
                              const OpenedTransport& opened) {
  if (!opened.moves_gpu_memory)
    return "the NIC does not move its GPU's memory; ONESIDE_DEBUG=1 with verbs says why";
  if (facts.ordering == WriteScope::none) {
    return "its GPU needs a flush after a NIC's writes, which a kernel cannot make; GPUs from "
           "Hopper on need none";
  }
  if (!gpu.proxy_context()) {
    return "its GPU allows no second CUDA context, from which the proxy connects kernels; leave "
           "EXCLUSIVE_PROCESS mode, or run MPS";
  }
  const Arena::Layout& layout = gpu.arena()->layout();
  return (address_of(layout.base) | layout.granule) % KeyGranule::kBytes != 0
             ? "its GPU maps memory in pieces of under 2 MiB"
             : nullptr;
}

/// As the heap's memory, it belongs to no context, so the proxy's copies reach it at any time.
std::shared_ptr<char> allocate_tables(GpuEngine& gpu, size_t bytes) {
  CUmemAllocationProp wanted{};
  wanted.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  wanted.location = {CU_MEM_LOCATION_TYPE_DEVICE, gpu.device().handle()};
  wanted.allocFlags.gpuDirectRDMACapable = 1;
  bytes = round_up(bytes, gpu.arena()->layout().granule);
  constexpr std::string_view kAllocating = "allocate GPU memory for IBGDA";
  CUdeviceptr address = 0;
  check_cuda(cuda().cuMemAddressReserve(&address, bytes, KeyGranule::kBytes, 0, 0), kAllocating);
  const std::shared_ptr<char> memory(reinterpret_cast<char*>(address), [=](char*) {
    cuda().cuMemUnmap(address, bytes);
    cuda().cuMemAddressFree(address, bytes);
  });
  CUmemGenericAllocationHandle handle = 0;
  check_cuda(cuda().cuMemCreate(&handle, bytes, &wanted, 0), kAllocating);
  const CUresult mapped = cuda().cuMemMap(address, bytes, 0, handle, 0);
  cuda().cuMemRelease(handle);
  check_cuda(mapped, kAllocating);
  const CUmemAccessDesc access{wanted.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  check_cuda(cuda().cuMemSetAccess(address, bytes, &access, 1), kAllocating);
  gpu.zero(memory.get(), bytes);
  return memory;
}

/// The driver takes a device's page only with PeerMappingOverride=1, or from root.
std::shared_ptr<uint64_t> map_doorbell(uint64_t* doorbell) {
  const size_t offset = address_of(doorbell) % page_size();
  char* const page = reinterpret_cast<char*>(doorbell) - offset;
  constexpr unsigned kMapped = CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP;
  // A NIC that is emulated has its registers in ordinary memory.
  for (const unsigned flags : {kMapped | CU_MEMHOSTREGISTER_IOMEMORY, kMapped}) {
    if (cuda().cuMemHostRegister(page, page_size(), flags) != CUDA_SUCCESS) continue;
    const std::shared_ptr<char> registered = own(page, cuda().cuMemHostUnregister);
    CUdeviceptr on_gpu = 0;
    if (cuda().cuMemHostGetDevicePointer(&on_gpu, page, 0) == CUDA_SUCCESS)
      return {registered, reinterpret_cast<uint64_t*>(on_gpu + offset)};
  }
  return nullptr;
}

network::KernelAccess kernel_access(Job& job, GpuEngine& gpu, network::GpuCopyQueue& copies) {
  const Arena::Layout& layout = gpu.arena()->layout();
  return {.copies = copies,
          .heap = {layout.base, 2 * layout.capacity},
          .posted = &gpu.fifo_counters()->posted_and_complete.first,
          .allocate = [&](size_t bytes) { return allocate_tables(gpu, bytes); },
          .allocate_pinned = [&](size_t bytes) { return gpu.allocate_pinned(bytes); },
          .map_doorbell =
              [&](uint64_t* doorbell) {
                return job.settings().assume.no_doorbell_mapping ? nullptr : map_doorbell(doorbell);
              },
          .increment =
              [&](const NicState& nic, uint64_t word) {
                const OwnedStream stream = create_stream();
                launch(gpu.proxy_kernels().try_nic, 1, 1, stream.get(),
                       NicTrialLaunch{nic, word, job.my_pe()});
                finish(stream.get());
              },
          .awaited = awaiting_other(job, "a kernel's or a stream's call",
                                    "a peer to answer what was posted to the NIC")};
}

}  // namespace

std::string add_ibgda(Job& job, GpuEngine& gpu, const RdmaFacts& facts,
                      const OpenedTransport& opened, network::Proxy::Setup& setup) {
  Bootstrap& bootstrap = job.bootstrap();
  if (opened.provider != "verbs") return "";
  const Choice wish = network::wants_ibgda(job.settings());
  if (!bootstrap.most(wish != Choice::off)) return "";
  const bool insists = bootstrap.most(wish == Choice::on);
  try {
    all_or_none(bootstrap, [&] {
      if (const char* const obstacle = obstacle_to_ibgda(gpu, facts, opened))
        fail(Errc::unsupported, "on PE {}, {}", job.my_pe(), obstacle);
    });
    const ContextScope scope(gpu.device().context());
    const NicState nic =
        network::open_ibgda(bootstrap, opened.config,
                            kernel_access(job, gpu, *setup.memory->copies()), setup.transport);
    gpu.use_nic(nic);
    return fmt::format("; kernels post to the NIC by IBGDA, and {} its doorbell",
                       nic.doorbell != nullptr ? "ring" : "the proxy rings");
  } catch (const Error& error) {
    if (error.code() == Errc::peer_lost) throw;
    if (insists) {
      fail(error.code(), "no IBGDA: {}; ONESIDE_TRANSPORT=verbs does without", error.what());
    }
    if (job.my_pe() == 0) say(fmt::format("all PEs use verbs without IBGDA: {}", error.what()));
    return "";
  }
}

}  // namespace oneside
