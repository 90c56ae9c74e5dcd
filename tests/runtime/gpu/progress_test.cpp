// What a GPU's proxy must get done whatever the program is doing. Each PE of a job runs these.

#include <numeric>

#include "api/nvshmem/harness/cuda_check.hpp"
#include "api/nvshmem/harness/job.hpp"
#include "runtime/gpu/kernels.hpp"

namespace oneside::testing {
namespace {

std::vector<int> counting(size_t count, int first) {
  std::vector<int> values(count);
  std::iota(values.begin(), values.end(), first);
  return values;
}

class FullGpu : public InGpuJob {
 protected:
  /// PE 0 launches a kernel that fills its GPU and waits, and then calls `meanwhile`, which may
  /// block until that has ended. It ends only once PE 1 has been served in every way.
  static void expect_service(const std::function<void(cudaStream_t)>& meanwhile) {
    constexpr size_t kCount = 3 << 20;
    const std::vector<int> words = counting(1000, 7);
    const Array<uint64_t> signals({0, 0});
    const Array<int> data(std::vector<int>(kCount, me() == 0 ? 0 : 3));
    const Array<int> sums({me() == 0 ? 0 : 1, 0});
    const Array<int> ticket({40});
    const Array<int> copied(std::vector<int>(words.size()));
    const Array<int> own(words, Memory::device);
    const Stream stream;
    if (me() == 0) {
      launch_siege({signals.get(), signals.get() + 1, data.get(), kCount, sums.get(), own.get(),
                    copied.get(), words.size()},
                   stream.get());
      meanwhile(stream.get());
      finish_kernels();
    } else {
      if (me() == 1) {
        nvshmem_uint64_wait_until(signals.get(), NVSHMEM_CMP_EQ, 1);
        EXPECT_EQ(copied.read(), words);
        EXPECT_EQ(nvshmem_int_atomic_fetch_add(ticket.get(), 2, 0), 40);
        EXPECT_EQ(nvshmem_int_g(ticket.get(), 0), 42);
        nvshmem_int_put_signal(data.get(), data.get(), kCount, signals.get() + 1, 1,
                               NVSHMEM_SIGNAL_ADD, 0);
      }
      nvshmem_int_sum_reduce(NVSHMEM_TEAM_WORLD, sums.get() + 1, sums.get(), 1);
    }
    EXPECT_EQ(sums.read()[1], static_cast<int>(3 * kCount) + n_pes() - 1);
  }
};

TEST_F(FullGpu, IsServedWhileItsKernelWaits) {
  expect_service([](cudaStream_t) {});
}

TEST_F(FullGpu, IsServedWhileItsHostIsInCudaFree) {
  Buffer doomed = allocate(Memory::device, 8 << 20);
  expect_service([&](cudaStream_t) { doomed.reset(); });
}

TEST_F(FullGpu, IsServedWhileItsHostCopiesTheResults) {
  const Array<int> results({1}, Memory::device);
  expect_service([&](cudaStream_t stream) {
    int result = 0;
    CUDA(cudaMemcpyAsync(&result, results.get(), sizeof result, cudaMemcpyDefault, stream));
    CUDA(cudaStreamSynchronize(stream));
  });
}

TEST_F(FullGpu, IsServedWhileItsHostLoadsAKernel) {
  const Stream other;
  expect_service([&](cudaStream_t) { launch_fresh_kernel(other.get()); });
}

TEST_F(FullGpu, IsServedWhileManyStreamsHaveCopiesQueuedBehindIt) {
  constexpr size_t kBytes = 128 << 10;
  const std::vector<Stream> others(40);
  const Buffer on_device = allocate(Memory::device, kBytes);
  const Buffer pinned = allocate(Memory::pinned, kBytes);
  cudaEvent_t ended = nullptr;
  CUDA(cudaEventCreate(&ended));
  expect_service([&](cudaStream_t stream) {
    CUDA(cudaEventRecord(ended, stream));
    for (const Stream& other : others) {
      CUDA(cudaStreamWaitEvent(other.get(), ended));
      other.copy(pinned.get(), on_device.get(), kBytes);
      other.copy(on_device.get(), pinned.get(), kBytes);
    }
  });
  CUDA(cudaEventDestroy(ended));
}

using Flood = InGpuJob;

TEST_F(Flood, FarMoreThreadsThanSlotsLoseNothing) {
  constexpr int kThreads = 30000;
  const Array<int> words{std::vector<int>(kThreads)};
  const Array<int> counter({0});
  launch_flood(words.get(), kThreads, kThreads * me(), counter.get());
  finish_kernels();
  nvshmem_barrier_all();
  EXPECT_EQ(words.read(), counting(kThreads, kThreads * previous_pe()));
  EXPECT_EQ(nvshmem_int_g(counter.get(), 0), kThreads * n_pes());
}

}  // namespace
}  // namespace oneside::testing
