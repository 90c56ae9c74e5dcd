#pragma once

#include <nvshmem.h>
#include <nvshmemx.h>

#include <functional>
#include <memory>
#include <vector>

// Memory and streams that work alike whether the heap is on a GPU or on the host. A CUDA error
// ends the PE, since nothing after it would mean anything.

namespace oneside::testing {

/// Whether this job's heap is on a GPU.
bool on_gpu();

/// Makes this PE's GPU current in the calling thread, if there is one.
void choose_gpu();

/// Waits for all work on this PE's GPU, if there is one.
void finish_kernels();

/// `shared` and `stack` exist only inside the kernels of run().
enum class Memory { symmetric, device, pinned, pageable, shared, stack };

using Buffer = std::unique_ptr<char, void (*)(void*)>;

/// Aligned to 16 bytes or more. Collective for symmetric memory, as is the release.
Buffer allocate(Memory memory, size_t bytes);

/// Between any two kinds of memory; done on return.
void copy_now(void* dest, const void* source, size_t bytes);

template <class T>
T read(const T* address) {
  T value;
  copy_now(&value, address, sizeof value);
  return value;
}

template <class T>
void write(T* address, T value) {
  copy_now(address, &value, sizeof value);
}

template <class T>
class Array {
 public:
  /// Symmetric memory holds `values` on every PE before any returns.
  explicit Array(const std::vector<T>& values, Memory memory = Memory::symmetric)
      : size_(values.size()), buffer_(allocate(memory, size_ * sizeof(T))) {
    copy_now(get(), values.data(), size_ * sizeof(T));
    if (memory == Memory::symmetric) nvshmem_barrier_all();
  }

  T* get() const { return reinterpret_cast<T*>(buffer_.get()); }
  char* at(size_t index) const { return buffer_.get() + index * sizeof(T); }

  std::vector<T> read() const {
    std::vector<T> values(size_);
    copy_now(values.data(), get(), size_ * sizeof(T));
    return values;
  }

 private:
  size_t size_;
  Buffer buffer_;
};

/// Every PE's `mine`, in the order of the PEs.
template <class T>
std::vector<T> gather(const T& mine) {
  const Array<T> source(std::vector<T>(1, mine));
  const Array<T> dest(std::vector<T>(nvshmem_n_pes(), mine));
  nvshmem_fcollectmem(NVSHMEM_TEAM_WORLD, dest.get(), source.get(), sizeof mine);
  return dest.read();
}

/// A non-blocking stream; with a heap on the host, the null stream, where work is done at once.
class Stream {
 public:
  Stream();
  cudaStream_t get() const { return static_cast<cudaStream_t>(stream_.get()); }
  void copy(void* dest, const void* source, size_t bytes) const;
  void wait() const;
  /// Captures what `enqueue` puts on the stream in a graph, and launches that `times` times.
  void replay(int times, const std::function<void()>& enqueue) const;

 private:
  std::shared_ptr<void> stream_;
};

}  // namespace oneside::testing
