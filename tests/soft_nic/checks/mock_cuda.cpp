// A mock of the CUDA driver with one allocation, which the processor cannot touch at its address.
#include <sys/mman.h>

#include <cstdint>
#include <cstring>
#include <functional>
#include <string>
#include <vector>

namespace {

constexpr int kInvalid = 1;

uint64_t base = 0;
std::vector<char> contents;
std::vector<std::function<void()>> enqueued;  // Done only when the stream is waited for.
char pinned[1 << 17];
char own_context;
thread_local void* current = nullptr;

char* resolve(uint64_t address) {
  const bool on_device = address - base < contents.size();
  return on_device ? &contents[address - base] : reinterpret_cast<char*>(address);
}

int enqueue(std::function<void()> work) {
  if (current != &own_context) return kInvalid;
  enqueued.push_back(std::move(work));
  return 0;
}

template <class Word>
int enqueue_word(uint64_t to, Word value) {
  if (to % sizeof value != 0) return kInvalid;
  return enqueue([=] { std::memcpy(resolve(to), &value, sizeof value); });
}

}  // namespace

extern "C" {

int cuInit(unsigned) { return 0; }
int cuDeviceGet(int* device, int ordinal) { return *device = ordinal; }
int cuDevicePrimaryCtxRetain(void**, int) { return 0; }
int cuCtxSynchronize() { return 0; }
int cuStreamCreate(void**, unsigned) { return 0; }
int cuThreadExchangeStreamCaptureMode(int*) { return 0; }

int cuCtxSetCurrent(void* context) {
  current = context;
  return 0;
}
int cuCtxCreate_v2(void** context, unsigned, int) {
  return cuCtxSetCurrent(*context = &own_context);
}
int cuCtxPopCurrent_v2(void**) { return cuCtxSetCurrent(nullptr); }

int cuMemAlloc_v2(uint64_t* address, size_t bytes) {
  contents.resize(bytes);
  void* const hole = ::mmap(nullptr, 2 * bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  *address = base = reinterpret_cast<uint64_t>(hole);
  return 0;
}

int cuMemHostAlloc(void** address, size_t bytes, unsigned) {
  *address = pinned + sizeof pinned - bytes;
  return 0;
}

int cuPointerGetAttributes(unsigned, const int* attribute, void** result, uint64_t address) {
  if (address - base >= contents.size()) return 0;
  if (*attribute == 2) *static_cast<unsigned*>(*result) = 2;
  if (*attribute == 18) *static_cast<uint64_t*>(*result) = contents.size();
  if (*attribute == 19) *static_cast<uint64_t*>(*result) = base;
  return 0;
}

int cuMemcpy(uint64_t to, uint64_t from, size_t bytes) {
  std::memcpy(resolve(to), resolve(from), bytes);
  return 0;
}

int cuMemcpyAsync(uint64_t to, uint64_t from, size_t bytes, void*) {
  return enqueue([=] { cuMemcpy(to, from, bytes); });
}

int cuMemcpy2DAsync_v2(const uint64_t* fields, void*) {
  const uint64_t from = fields[3], from_pitch = fields[6], to = fields[11], to_pitch = fields[13];
  const uint64_t width = fields[14], height = fields[15];
  if (width == 7) return kInvalid;  // The real one refuses some too.
  return enqueue([=] {
    for (uint64_t i = 0; i < height; ++i) cuMemcpy(to + i * to_pitch, from + i * from_pitch, width);
  });
}

int cuStreamWriteValue32_v2(void*, uint64_t to, uint32_t value, unsigned) {
  return enqueue_word(to, value);
}
int cuStreamWriteValue64_v2(void*, uint64_t to, uint64_t value, unsigned) {
  return enqueue_word(to, value);
}

int cuStreamSynchronize(void*) {
  for (const auto& work : enqueued) work();
  enqueued.clear();
  return 0;
}

}  // extern "C"
