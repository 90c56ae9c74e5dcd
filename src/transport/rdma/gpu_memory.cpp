#include "transport/rdma/gpu_memory.hpp"

#include "platform/mapping.hpp"
#include "platform/units.hpp"

#if ONESIDE_WITH_CUDA
#include "platform/cuda_driver.hpp"
#endif

namespace oneside::network {

Extent whole_pages_of(Extent extent) {
  const size_t before = address_of(extent.begin) % page_size();
  return {extent.begin - before, round_up(before + extent.bytes, page_size())};
}

Descriptor export_dma_buf([[maybe_unused]] Extent pages) {
#if ONESIDE_WITH_CUDA
  int file = -1;
  if (cuda().cuMemGetHandleForAddressRange(&file, device_address(pages.begin), pages.bytes,
                                           CU_MEM_RANGE_HANDLE_TYPE_DMA_BUF_FD,
                                           0) == CUDA_SUCCESS) {
    return Descriptor(file);
  }
#endif
  return {};
}

int gpu_holding([[maybe_unused]] const char* address) {
  int number = 0;
#if ONESIDE_WITH_CUDA
  CUpointer_attribute which = CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL;
  void* result = &number;
  cuda().cuPointerGetAttributes(1, &which, &result, device_address(address));
#endif
  return number;
}

}  // namespace oneside::network
