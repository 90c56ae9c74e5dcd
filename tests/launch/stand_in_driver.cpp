// A libcuda.so.1 that shows $STAND_IN_GPUS devices and can do nothing with them.

#include <cuda.h>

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
