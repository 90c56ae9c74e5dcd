// Real kernels at the NIC's queues. Each PE of a job runs these.

#include "ibgda/gpu/crowd.hpp"

#include <algorithm>
#include <numeric>

#include "api/nvshmem/harness/cuda_check.hpp"
#include "api/nvshmem/harness/job.hpp"

namespace oneside::testing {
namespace {

using Words = std::vector<uint64_t>;

class Crowd : public InGpuJob {
 protected:
  static void finish() {
    finish_kernels();
    nvshmem_barrier_all();
  }
};

TEST_F(Crowd, TheNicsWayAndTheProxysStayInOrder) {
  const Array<uint64_t> words{Words(2 * kOrderedThreads)};
  const Array<uint64_t> faults{Words(1)};
  launch_both_ways(words.get(), 20, faults.get());
  finish();
  EXPECT_EQ(faults.read()[0], 0);
}

TEST_F(Crowd, PutsFillTheQueueAndGoRoundItsIndex) {
  constexpr unsigned kRounds = 5;
  const Array<uint64_t> words{Words(size_t{kRounds} * kCrowd)};
  launch_scalar_puts(words.get(), kRounds);
  finish();
  const Words got = words.read();
  for (uint64_t i = 0; i < got.size(); ++i) ASSERT_EQ(got[i], ~i);
}

TEST_F(Crowd, EachThreadGetsItsOwnResult) {
  const Array<uint64_t> counters{Words(2)};
  const Array<uint64_t> tickets{Words(kCrowd)};
  launch_fetches(counters.get(), tickets.get());
  finish();
  Words added;
  Words swapped{nvshmem_uint64_g(counters.get(), (me() + 1) % nvshmem_n_pes())};
  Words given{0};
  const Words got = tickets.read();
  for (uint64_t thread = 0; thread < kCrowd; ++thread) {
    (thread % 4 == 0 ? added : swapped).push_back(got[thread]);
    if (thread % 4 != 0) given.push_back(thread);
  }
  std::ranges::sort(added);
  std::ranges::sort(swapped);
  EXPECT_EQ(swapped, given);
  for (uint64_t i = 0; i < added.size(); ++i) ASSERT_EQ(added[i], i);
  nvshmem_barrier_all();
}

TEST_F(Crowd, SignalsFromKernelsStreamsAndHostsAddUpBehindDataThatSpansRegions) {
  constexpr unsigned kBlocks = 8;
  constexpr uint64_t kRounds = 20;
  const int pes = nvshmem_n_pes();
  const Array<uint64_t> signal{Words(1)};
  Words data(size_t{3} << 17);
  std::iota(data.begin(), data.end(), 1);
  const Array<uint64_t> source{data};
  const Array<uint64_t> dest{Words(data.size())};
  launch_signalled_puts(dest.get(), source.get(), data.size(), signal.get(), kBlocks);
  for (uint64_t round = 0; round < kRounds; ++round) {
    for (int pe = 0; pe < pes; ++pe) {
      nvshmemx_signal_op_on_stream(signal.get(), 1, NVSHMEM_SIGNAL_ADD, pe, nullptr);
      nvshmem_uint64_put_signal(dest.get(), source.get(), 1, signal.get(), 1, NVSHMEM_SIGNAL_ADD,
                                pe);
    }
  }
  const uint64_t total = pes * (kBlocks + 2 * kRounds);
  nvshmemx_signal_wait_until_on_stream(signal.get(), NVSHMEM_CMP_GE, total, nullptr);
  finish_kernels();
  EXPECT_TRUE(dest.read() == data);
  nvshmem_barrier_all();
  EXPECT_EQ(signal.read()[0], total);
}

}  // namespace
}  // namespace oneside::testing
