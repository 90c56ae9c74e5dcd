// A mock for libgdrapi, written from its documented calls, for the memory of mock_gpu.hpp.
// It aborts where the real one would misbehave. MOCK_GDR=no-driver or no-room makes it refuse.

#include <cerrno>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <string_view>

#include "mock_gdrapi.hpp"

namespace {

constexpr size_t kGpuPage = 64 << 10;
constexpr size_t kBehind = 64 << 20;

struct Session {
  int pins = 0;
};

struct Pinned {
  unsigned long address;
  size_t bytes;
  char* mapped = nullptr;
};

struct Handle {
  Pinned* pinned;
};

void require(bool condition) {
  if (!condition) std::abort();
}

bool told(std::string_view fault) {
  const char* const setting = std::getenv("MOCK_GDR");
  return setting != nullptr && setting == fault;
}

void require_mapped(Handle handle, const char* address, size_t bytes) {
  const Pinned& pinned = *handle.pinned;
  require(pinned.mapped != nullptr && address >= pinned.mapped &&
          address + bytes <= pinned.mapped + pinned.bytes);
}

/// As with the real mapping, an aligned word is moved whole.
void move(void* to, const void* from, size_t bytes) {
  if (bytes != 8 ||
      (reinterpret_cast<uintptr_t>(to) | reinterpret_cast<uintptr_t>(from)) % 8 != 0) {
    std::memcpy(to, from, bytes);
    return;
  }
  __atomic_store_n(static_cast<uint64_t*>(to),
                   __atomic_load_n(static_cast<const uint64_t*>(from), __ATOMIC_ACQUIRE),
                   __ATOMIC_RELEASE);
}

}  // namespace

extern "C" {

GdrHooks mock_gdr_hooks{};

void* gdr_open() { return told("no-driver") ? nullptr : new Session; }

int gdr_close(void* session) {
  require(static_cast<Session*>(session)->pins == 0);
  delete static_cast<Session*>(session);
  return 0;
}

int gdr_pin_buffer(void* session, unsigned long address, size_t bytes, uint64_t /*p2p_token*/,
                   uint32_t /*va_space*/, void* handle) {
  if (address % kGpuPage != 0 || bytes == 0) return EINVAL;
  if (mock_gdr_hooks.call_driver != nullptr) mock_gdr_hooks.call_driver();
  if (told("no-room")) return ENOMEM;
  ++static_cast<Session*>(session)->pins;
  static_cast<Handle*>(handle)->pinned = new Pinned{address, bytes};
  return 0;
}

int gdr_unpin_buffer(void* session, Handle handle) {
  require(handle.pinned->mapped == nullptr);
  if (mock_gdr_hooks.call_driver != nullptr) mock_gdr_hooks.call_driver();
  --static_cast<Session*>(session)->pins;
  delete handle.pinned;
  return 0;
}

int gdr_map(void* /*session*/, Handle handle, void** mapped, size_t bytes) {
  if (handle.pinned->mapped != nullptr || bytes > handle.pinned->bytes) return EINVAL;
  *mapped = handle.pinned->mapped = reinterpret_cast<char*>(handle.pinned->address + kBehind);
  return 0;
}

int gdr_unmap(void* /*session*/, Handle handle, void* mapped, size_t /*bytes*/) {
  require(mapped == handle.pinned->mapped);
  handle.pinned->mapped = nullptr;
  return 0;
}

int gdr_copy_to_mapping(Handle handle, void* mapped, const void* from, size_t bytes) {
  require_mapped(handle, static_cast<char*>(mapped), bytes);
  if (mock_gdr_hooks.write != nullptr) {
    mock_gdr_hooks.write(static_cast<char*>(mapped), static_cast<const char*>(from), bytes);
  } else {
    move(mapped, from, bytes);
  }
  return 0;
}

int gdr_copy_from_mapping(Handle handle, void* to, const void* mapped, size_t bytes) {
  require_mapped(handle, static_cast<const char*>(mapped), bytes);
  move(to, mapped, bytes);
  return 0;
}

}  // extern "C"
