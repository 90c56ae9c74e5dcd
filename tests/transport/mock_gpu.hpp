#pragma once

#include <gtest/gtest.h>
#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <deque>
#include <thread>
#include <utility>
#include <vector>

#include "platform/units.hpp"
#include "transport/gpu_copy_queue.hpp"
#include "transport/regions.hpp"
#include "transport/remote_writes.hpp"

// A mock for a GPU. Its memory faults when the CPU touches it, and its bytes are really
// kBehind further on, where copies, the mock GDRCopy and the tests' "kernels" go.

namespace oneside::testing {

inline constexpr size_t kBehind = 64 * MiB;

template <class T>
T* behind(T* on_gpu) {
  return reinterpret_cast<T*>(address_of(on_gpu) + kBehind);
}

/// The program's CUDA context, which registering and deregistering GPU memory enter.
class ProgramContext {
 public:
  /// Set on a proxy's thread.
  static inline thread_local bool is_forbidden = false;
  /// While set, calls wait, as they do behind cudaFree.
  static inline std::atomic<bool> is_busy = false;
  static inline std::atomic<int> calls = 0;

  static void enter() {
    EXPECT_FALSE(is_forbidden) << "a proxy has entered the program's context";
    ++calls;
    while (is_busy && !is_forbidden) std::this_thread::yield();
  }
};

/// That of several GPUs, kGpuStride apart.
class MockMemory {
 public:
  static constexpr size_t kGpuStride = 2 * kBehind;

  explicit MockMemory(int gpus)
      : writes_(gpus),
        reserved_(gpus * kGpuStride + 2 * MiB),
        mapping_(::mmap(nullptr, reserved_, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)) {
    for (int gpu = 0; gpu < gpus; ++gpu)
      ::mprotect(behind(of(gpu)), kBehind, PROT_READ | PROT_WRITE);
  }
  MockMemory(const MockMemory&) = delete;
  MockMemory& operator=(const MockMemory&) = delete;
  ~MockMemory() { ::munmap(mapping_, reserved_); }

  char* of(int gpu) const {
    return reinterpret_cast<char*>(round_up(address_of(mapping_), 2 * MiB)) + gpu * kGpuStride;
  }
  /// On either side of kBehind.
  bool has(const void* address) const {
    return address_of(address) - address_of(of(0)) < reserved_ - 2 * MiB;
  }
  bool is_on_gpu(const void* address) const {
    return has(address) && (address_of(address) - address_of(of(0))) % kGpuStride < kBehind;
  }
  /// Those to the GPU that has `address`, on either side of kBehind.
  RemoteWrites& writes_to(const void* address) {
    return writes_.at((address_of(address) - address_of(of(0))) / kGpuStride);
  }

 private:
  std::deque<RemoteWrites> writes_;
  size_t reserved_;
  void* mapping_;
};

/// Makes its copies as late as it may.
class MockCopyQueue final : public network::GpuCopyQueue {
 public:
  struct Counts {
    std::atomic<int> copies = 0;
    std::atomic<int> nic_flushes = 0;
  };

  MockCopyQueue(MockMemory& memory, int gpu, Counts& counts)
      : memory_(memory), writes_(memory.writes_to(memory.of(gpu))), counts_(counts) {}

  bool is_on_gpu(const void* address) const override { return memory_.is_on_gpu(address); }
  std::shared_ptr<char> allocate_pinned(size_t bytes) override {
    pinned_.push_back({new char[bytes], bytes});
    return {pinned_.back().begin, std::default_delete<char[]>()};
  }
  void copy_to_gpu(char* to, const char* pinned, size_t bytes) override {
    check(to, pinned, bytes);
    for (const Copy& queued : queue_) EXPECT_NE(queued.to, pinned);
    queue_.push_back({behind(to), pinned, bytes});
  }
  void copy_from_gpu(char* pinned, const char* from, size_t bytes) override {
    check(from, pinned, bytes);
    queue_.push_back({pinned, behind(from), bytes});
  }
  void finish() override {
    for (const Copy& queued : std::exchange(queue_, {}))
      writes_.show(queued.to, queued.from, queued.bytes);
  }
  void flush_nic_writes() override {
    ++counts_.nic_flushes;
    writes_.flush();
  }
  void attach_thread() override {}

 private:
  struct Copy {
    void* to;
    const void* from;
    size_t bytes;
  };

  void check(const char* on_gpu, const char* on_host, size_t bytes) {
    EXPECT_TRUE(is_on_gpu(on_gpu));
    EXPECT_TRUE(
        std::ranges::any_of(pinned_, [&](auto& pinned) { return pinned.holds(on_host, bytes); }));
    ++counts_.copies;
    writes_.note_submission();
  }

  const MockMemory& memory_;
  RemoteWrites& writes_;
  Counts& counts_;
  std::vector<network::Extent> pinned_;
  std::vector<Copy> queue_;
};

}  // namespace oneside::testing
