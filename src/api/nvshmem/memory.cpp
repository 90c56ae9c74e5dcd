// NVSHMEM's allocation and registration calls.

#include <nvshmem.h>

#include <map>

#include "api/nvshmem/calls.hpp"

namespace oneside::nvshmem {
namespace {

/// A mapped peer needs nothing of a local buffer, so registering one is only a record, kept to give
/// the errors that NVSHMEM gives.
class LocalBuffers {
 public:
  void add(const void* address, size_t bytes) {
    const std::lock_guard lock(mutex_);
    const uint64_t begin = address_of(address);
    const auto next = ends_.lower_bound(begin);
    if (address == nullptr || bytes == 0)
      fail(Errc::invalid_argument, "the buffer is empty; pass its address and size");
    if ((next != ends_.end() && next->first - begin < bytes) ||
        (next != ends_.begin() && std::prev(next)->second > begin)) {
      fail(Errc::invalid_argument, "{} overlaps a registered buffer; unregister that first",
           address);
    }
    ends_.emplace(begin, begin + bytes);
  }

  void remove(const void* address) {
    const std::lock_guard lock(mutex_);
    if (ends_.erase(address_of(address)) == 0) {
      fail(Errc::invalid_argument,
           "no buffer is registered at {}; pass the address that was registered", address);
    }
  }

  void clear() {
    const std::lock_guard lock(mutex_);
    ends_.clear();
  }

 private:
  std::mutex mutex_;
  std::map<uint64_t, uint64_t> ends_;
};

LocalBuffers& local_buffers() {
  static auto* const buffers = new LocalBuffers;  // Exit handlers may still call.
  return *buffers;
}

}  // namespace

void forget_local_buffers() { local_buffers().clear(); }

extern "C" {

void* nvshmem_malloc(size_t size) {
  return session.run(__func__, [&, call = __func__](Job& job) { return job.allocate(call, size); });
}

void* nvshmem_calloc(size_t count, size_t size) {
  return session.run(
      __func__, [&, call = __func__](Job& job) { return job.allocate_zeroed(call, count, size); });
}

void* nvshmem_align(size_t alignment, size_t size) {
  return session.run(
      __func__, [&, call = __func__](Job& job) { return job.allocate(call, size, alignment); });
}

void nvshmem_free(void* ptr) {
  if (ptr == nullptr) return;
  session.run(__func__, [&, call = __func__](Job& job) { job.free(call, ptr); });
}

int nvshmemx_buffer_register(void* address, size_t length) {
  return status_of(__func__, [&](Job&) { local_buffers().add(address, length); });
}

int nvshmemx_buffer_unregister(void* address) {
  return status_of(__func__, [&](Job&) { local_buffers().remove(address); });
}

void nvshmemx_buffer_unregister_all() { forget_local_buffers(); }

void* nvshmemx_buffer_register_symmetric(void* buffer, size_t size, int /*flags*/) {
  return session.attempt<void*>(
      __func__, nullptr, [&, call = __func__](Job& job) { return job.adopt(call, buffer, size); });
}

int nvshmemx_buffer_unregister_symmetric(void* registered, size_t size) {
  return status_of(__func__,
                   [&, call = __func__](Job& job) { job.disown(call, registered, size); });
}

}  // extern "C"
}  // namespace oneside::nvshmem
