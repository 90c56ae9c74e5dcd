#pragma once

#include "platform/descriptor.hpp"
#include "transport/regions.hpp"

// What a NIC's library needs in order to register GPU memory. These may wait for the CUDA driver.

namespace oneside::network {

Extent whole_pages_of(Extent extent);

/// None if the driver cannot export these pages of a GPU.
Descriptor export_dma_buf(Extent pages);

/// CUDA's number for the GPU that has `address`.
int gpu_holding(const char* address);

}  // namespace oneside::network
