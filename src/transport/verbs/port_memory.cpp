// Registering memory with a port.

#include <sys/mman.h>

#include "transport/rdma/gpu_memory.hpp"
#include "transport/verbs/port.hpp"

namespace oneside::network {

std::unique_ptr<Port::Region> Port::register_memory(Extent extent, bool on_gpu,
                                                    Nic::Access access) const {
  // With no IBV_ACCESS_RELAXED_ORDERING, which would let a signal pass its data.
  int flags = IBV_ACCESS_LOCAL_WRITE;
  if (access != Nic::Access::none) flags |= IBV_ACCESS_REMOTE_READ;
  if (access == Nic::Access::all) {
    flags |= IBV_ACCESS_REMOTE_WRITE;
    if (device_.atomic_cap != IBV_ATOMIC_NONE) flags |= IBV_ACCESS_REMOTE_ATOMIC;
  }
  const Extent pages = whole_pages_of(extent);
  ibv_mr* region = nullptr;
  if (on_gpu && verbs().reg_dmabuf_mr != nullptr) {
    // The region keeps the DMA-BUF once its descriptor has gone.
    if (const Descriptor file = export_dma_buf(pages)) {
      region = verbs().reg_dmabuf_mr(domain(), extent.begin - pages.begin, extent.bytes,
                                     address_of(extent.begin), file.get(), flags);
    }
  }
  // The kernel takes a GPU's addresses here only through nvidia-peermem.
  if (region == nullptr) region = verbs().reg_mr(domain(), extent.begin, extent.bytes, flags);
  if (region == nullptr) {
    const int error = errno;
    const std::string action =
        fmt::format("register {} of {} memory", format_size(extent.bytes), on_gpu ? "GPU" : "host");
    if (on_gpu && error == EFAULT)
      fail_to(action, "neither DMA-BUF nor nvidia-peermem takes it; `oneside doctor` says why");
    fail_to(action, error);
  }
  // On an old kernel libibverbs keeps registered pages from a forked child, which needs the static
  // variables. Symmetric memory is a shared mapping, whose pages a fork does not move.
  if (!on_gpu && access == Nic::Access::all) ::madvise(pages.begin, pages.bytes, MADV_DOFORK);
  return std::make_unique<Region>(VerbsPtr<ibv_mr>(region, verbs().dereg_mr), extent.begin, on_gpu);
}

}  // namespace oneside::network
