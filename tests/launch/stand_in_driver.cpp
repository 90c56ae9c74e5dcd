// A libcuda.so.1 that shows $STAND_IN_GPUS devices and can do nothing with them.

#include <cuda.h>

#include <cstdio>
#include <cstdlib>

CUresult cuDeviceGetCount(int* count) {
  const char* const gpus = std::getenv("STAND_IN_GPUS");
  *count = gpus != nullptr ? std::atoi(gpus) : 1;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  *device = ordinal;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetUuid(CUuuid* uuid, CUdevice device) {
  *uuid = {{static_cast<char>(device)}};
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetPCIBusId(char* address, int room, CUdevice device) {
  std::snprintf(address, room, "0000:%02X:00.0", 0x1a + device);
  return CUDA_SUCCESS;
}

/// Only the first device can be reached by a NIC.
CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute which, CUdevice device) {
  *value = device == 0 && (which == CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED ||
                           which == CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_FLUSH_WRITES_OPTIONS ||
                           which == CU_DEVICE_ATTRIBUTE_DMA_BUF_SUPPORTED);
  return CUDA_SUCCESS;
}
