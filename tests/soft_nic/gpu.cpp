#include "gpu.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <map>

#include "errors.hpp"
#include "packet.hpp"

namespace soft_nic {
namespace {

// The driver's constants and layout, from cuda.h.
constexpr int kMemoryTypeAttribute = 2;
constexpr int kManagedAttribute = 8;
constexpr int kOrdinalAttribute = 9;
constexpr int kMappingSizeAttribute = 18;
constexpr int kMappingBaseAttribute = 19;
constexpr unsigned kHostMemory = 1;
constexpr unsigned kDeviceMemory = 2;
constexpr unsigned kScheduleYield = 2;
constexpr unsigned kNonBlockingStream = 1;
constexpr int kRelaxedCapture = 2;

struct Copy2d {
  struct Side {
    size_t x, y;
    unsigned memory_type;
    const void* host;
    uint64_t device;
    void* array;
    size_t pitch;
  } from, to;
  size_t width, height;
};

/// Room for a packet as two rows that lie apart, and then for its last bytes.
constexpr size_t kLastBytesOffset = kPacketBytes + 256;
constexpr size_t kPinnedBytes = kLastBytesOffset + 256;

/// Null until the program has loaded the driver: before that it has no GPU memory.
void* loaded_driver() {
  static void* driver = nullptr;
  if (driver == nullptr) driver = ::dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
  return driver;
}

/// Whether the call succeeded. The arguments must have the sizes of the function's parameters.
template <class... Arguments>
bool cuda(const char* name, Arguments... arguments) {
  void* const function = ::dlsym(loaded_driver(), name);
  return function != nullptr &&
         reinterpret_cast<int (*)(Arguments...)>(function)(arguments...) == 0;
}

/// Zero for an address that CUDA does not know.
template <class Value>
Value pointer_attribute(int attribute, uint64_t address) {
  Value value{};
  void* result = &value;
  return cuda("cuPointerGetAttributes", 1U, &attribute, &result, address) ? value : Value{};
}

bool is_device_memory(uint64_t address) {
  return pointer_attribute<unsigned>(kMemoryTypeAttribute, address) == kDeviceMemory;
}

}  // namespace

Gpu* Gpu::holding(uint64_t address) {
  if (loaded_driver() == nullptr) return nullptr;
  if (pointer_attribute<unsigned>(kManagedAttribute, address) != 0) {
    refuse(EFAULT, "managed memory cannot be registered");
  }
  if (!is_device_memory(address)) return nullptr;
  static auto* const gpus = new std::map<int, Gpu*>;
  const int ordinal = pointer_attribute<int>(kOrdinalAttribute, address);
  Gpu*& gpu = (*gpus)[ordinal];
  if (gpu == nullptr) gpu = new Gpu(ordinal);
  return gpu;
}

bool Gpu::covers(uint64_t address, uint64_t bytes) {
  for (const uint64_t end = address + bytes; address < end;) {
    if (!is_device_memory(address)) return false;
    const uint64_t next = pointer_attribute<uint64_t>(kMappingBaseAttribute, address) +
                          pointer_attribute<uint64_t>(kMappingSizeAttribute, address);
    if (next <= address) return is_device_memory(end - 1);
    address = next;
  }
  return true;
}

Gpu::Gpu(int ordinal) {
  int device = 0;
  if (!cuda("cuDeviceGet", &device, ordinal) ||
      !cuda("cuCtxCreate_v2", &context_, kScheduleYield, device)) {
    refuse(ENOMEM, text("cannot make a CUDA context on GPU ", ordinal));
  }
  const bool ready = cuda("cuStreamCreate", &stream_, kNonBlockingStream) &&
                     cuda("cuMemHostAlloc", &pinned_, kPinnedBytes, 0U);
  void* popped = nullptr;
  cuda("cuCtxPopCurrent_v2", &popped);
  if (!ready) refuse(ENOMEM, text("cannot make a CUDA stream on GPU ", ordinal));
}

bool Gpu::attach_thread() const {
  int mode = kRelaxedCapture;
  return cuda("cuThreadExchangeStreamCaptureMode", &mode) && cuda("cuCtxSetCurrent", context_);
}

bool Gpu::read(char* to, uint64_t from, size_t bytes) {
  if (!attach_thread() || !cuda("cuMemcpyAsync", pinned_, from, bytes, stream_) ||
      !cuda("cuStreamSynchronize", stream_)) {
    return false;
  }
  std::memcpy(to, pinned_, bytes);
  return true;
}

bool Gpu::write(uint64_t to, const char* from, size_t bytes) {
  return attach_thread() && enqueue_write(to, from, bytes) && cuda("cuStreamSynchronize", stream_);
}

// A plain small copy to the GPU waits out the time slice of the program's kernels. Two rows go to a
// copy engine, and a word needs no engine; see src/runtime/gpu/proxy_copy_queue.cpp. Rows hold
// whole words, and no byte is written twice.
bool Gpu::enqueue_write(uint64_t to, const char* from, size_t bytes) {
  const size_t width = size_t{1} << std::countr_zero(to | bytes | sizeof(uint64_t));
  const size_t words = bytes / width;
  const size_t last_words = words % 2 == 0 ? 0 : width < 4 && words > 1 ? 3 : 1;
  const size_t paired = bytes - last_words * width;
  if (paired != 0 && !enqueue_rows(to, from, paired, 2, pinned_)) return false;
  if (last_words == 0) return true;
  to += paired;
  from += paired;
  char* const staging = pinned_ + kLastBytesOffset;
  if (last_words > 1) return enqueue_rows(to, from, last_words * width, last_words, staging);
  uint64_t word = 0;
  std::memcpy(&word, from, width);
  if (width == 8 && cuda("cuStreamWriteValue64_v2", stream_, to, word, 0U)) return true;
  const auto half = static_cast<uint32_t>(word);
  if (width == 4 && cuda("cuStreamWriteValue32_v2", stream_, to, half, 0U)) return true;
  return enqueue_copy(to, from, width, staging);
}

bool Gpu::enqueue_rows(uint64_t to, const char* from, size_t bytes, size_t rows, char* staging) {
  const size_t row = bytes / rows;
  const size_t pitch = (row / 64 + 1) * 64;
  for (size_t i = 0; i < rows; ++i) std::memcpy(staging + i * pitch, from + i * row, row);
  const Copy2d copy{{0, 0, kHostMemory, staging, 0, nullptr, pitch},
                    {0, 0, kDeviceMemory, nullptr, to, nullptr, row},
                    row,
                    rows};
  // The driver may refuse a pitch, or rows in two mappings.
  return cuda("cuMemcpy2DAsync_v2", &copy, stream_) || enqueue_copy(to, from, bytes, staging);
}

bool Gpu::enqueue_copy(uint64_t to, const char* from, size_t bytes, char* staging) {
  std::memcpy(staging, from, bytes);
  return cuda("cuMemcpyAsync", to, staging, bytes, stream_);
}

}  // namespace soft_nic
