// Wraps some of the library's calls with the fault that the variable FAULT names.
#include <nvshmem.h>

#include <chrono>
#include <cstdlib>
#include <string_view>
#include <thread>

namespace {

bool fault_is(std::string_view name) {
  const char* const fault = std::getenv("FAULT");
  return fault != nullptr && fault == name;
}

}  // namespace

extern "C" {

decltype(nvshmem_float_sum_reduce) __real_nvshmem_float_sum_reduce;
decltype(nvshmem_putmem_nbi) __real_nvshmem_putmem_nbi;
decltype(nvshmem_uint64_atomic_fetch_add) __real_nvshmem_uint64_atomic_fetch_add;
decltype(nvshmemx_file_load) __real_nvshmemx_file_load;

ssize_t __wrap_nvshmemx_file_load(nvshmem_team_t team, void* dest, size_t size, const char* path,
                                  off_t offset) {
  const ssize_t buffers = __real_nvshmemx_file_load(team, dest, size, path, offset);
  if (fault_is("wrong-byte") && nvshmem_my_pe() == 1) ++static_cast<char*>(dest)[size - 1];
  return buffers;
}

int __wrap_nvshmem_float_sum_reduce(nvshmem_team_t team, float* dest, const float* source,
                                    size_t count) {
  const int status = __real_nvshmem_float_sum_reduce(team, dest, source, count);
  if (fault_is("wrong-sum") && nvshmem_my_pe() == 1) dest[count - 1] += 1;
  return status;
}

void __wrap_nvshmem_putmem_nbi(void* dest, const void* source, size_t bytes, int pe) {
  if (fault_is("slow-link") && nvshmem_my_pe() == 2 && pe == 0) {
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
  }
  if (fault_is("overrun")) __real_nvshmem_putmem_nbi(static_cast<char*>(dest) + bytes, "", 1, pe);
  __real_nvshmem_putmem_nbi(dest, source, bytes - fault_is("short-put"), pe);
}

uint64_t __wrap_nvshmem_uint64_atomic_fetch_add(uint64_t* dest, uint64_t value, int pe) {
  const uint64_t fetched = __real_nvshmem_uint64_atomic_fetch_add(dest, value, pe);
  return fault_is("stale-fetch") ? 0 : fetched;
}
}
