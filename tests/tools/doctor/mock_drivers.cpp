// NVML, CUDA and verbs for two GPUs and a NIC that are not there. $MOCK_FAULT picks a fault.

#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <string_view>

namespace {

constexpr int kNotSupported = 3;
int gpus[] = {0xe1, 0xe2};
const void* nics[] = {"ibp0", nullptr};

bool fault(std::string_view name) {
  const char* const chosen = std::getenv("MOCK_FAULT");
  return chosen != nullptr && name == chosen;
}

template <class T>
int answer(T* result, T value) {
  *result = value;
  return 0;
}

}  // namespace

extern "C" {

int nvmlInit_v2() {
  if (fault("hang")) ::sleep(100);
  if (fault("crash")) std::raise(SIGKILL);
  return 0;
}
int nvmlDeviceGetCount_v2(unsigned* count) { return answer(count, 2U); }
int nvmlDeviceGetHandleByIndex_v2(unsigned index, void** device) {
  return answer<void*>(device, &gpus[index]);
}
int nvmlDeviceGetPciInfo_v3(const int* device, char* info) {
  std::snprintf(info + 36, 32, "00000007:%02X:00.0", *device);
  return 0;
}
int nvmlDeviceGetNvLinkState(void*, unsigned link, int* active) {
  return link < 18 ? answer(active, 1) : kNotSupported;
}
int nvmlDeviceGetP2PStatus(void*, void*, int, int* status) { return answer(status, 0); }
int nvmlDeviceGetGpuFabricInfoV(void*, unsigned* info) {
  return info[0] != 0x2000024 ? 25 : answer(&info[7], fault("in progress") ? 2U : 3U);
}

int cuInit(unsigned) { return fault("in progress") ? 802 : 0; }
int cuDeviceGetCount(int* count) { return answer(count, 2); }
int cuDeviceGetPCIBusId(char* id, int size, int device) {
  std::snprintf(id, size, "0007:%02X:00.0", gpus[device]);
  return 0;
}
int cuDeviceGetAttribute(int* value, int, int) { return answer(value, 1); }
int cuDevicePrimaryCtxRetain(void**, int) { return 0; }
int cuCtxSetCurrent(void*) { return 0; }
int cuMemAlloc_v2(unsigned long long* memory, size_t) { return answer(memory, 0x200000ULL); }
int cuMemGetHandleForAddressRange(int* file, unsigned long long, size_t, int, unsigned long long) {
  return answer(file, 77);
}

const void** ibv_get_device_list(int*) { return nics; }
const char* ibv_get_device_name(const char* device) { return device; }
void* ibv_open_device(void* device) { return device; }
void* ibv_alloc_pd(void* context) { return context; }
void* ibv_reg_dmabuf_mr(void* domain, size_t, size_t, size_t address, int file, int) {
  errno = EINVAL;
  return file == 77 && address == 0x200000 && !fault("no dmabuf") ? domain : nullptr;
}
void* ibv_reg_mr(void*, void*, size_t, int) {
  errno = EFAULT;
  return nullptr;
}
}
