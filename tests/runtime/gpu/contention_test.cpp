// Atomics from PE 0's island and from others, on the same words. Each PE of a job runs these.

#include "runtime/gpu/contention.hpp"
#include "api/nvshmem/harness/cuda_check.hpp"
#include "api/nvshmem/harness/job.hpp"

namespace oneside::testing {
namespace {

class Contention : public InGpuJob {
 protected:
  static void expect_atomicity(bool owner_is_full) {
    constexpr unsigned kWords = Contest::kWords;
    const Array<uint64_t> words{std::vector<uint64_t>(kWords + 1)};
    const Array<unsigned long long> scores{std::vector<unsigned long long>(3 * kWords)};
    const Array<int> far({nvshmem_ptr(words.get(), 0) == nullptr ? 1 : 0});
    nvshmem_int_sum_reduce(NVSHMEM_TEAM_WORLD, far.get(), far.get(), 1);
    const uint64_t far_players = uint64_t{kWords} * Contest::kPlayers * far.read()[0];
    ASSERT_NE(far_players, 0);
    launch_contest({words.get(), reinterpret_cast<Contest::Score*>(scores.get()),
                    words.get() + kWords, far_players, 40},
                   owner_is_full && me() == 0);
    finish_kernels();
    nvshmem_barrier_all();
    nvshmem_ulonglong_sum_reduce(NVSHMEM_TEAM_WORLD, scores.get(), scores.get(), 3 * kWords);
    const std::vector<unsigned long long> sums = scores.read();
    for (unsigned table = 0; table < kWords; ++table) {
      SCOPED_TRACE(::testing::Message()
                   << "game " << table / 2 << ", " << 8 - table % 2 * 4 << " bytes");
      const uint64_t word = nvshmem_uint64_g(words.get() + table, 0);
      const Contest::Score total{sums[3 * table], sums[3 * table + 1], sums[3 * table + 2]};
      EXPECT_EQ(total.faults, 0);
      switch (table / 2) {
        case Contest::kTickets: EXPECT_EQ(total.taken, word * (word - 1) / 2); [[fallthrough]];
        case Contest::kAdds:
        case Contest::kCompareSwaps:
        case Contest::kBits: EXPECT_EQ(word, total.given); break;
        case Contest::kSwaps: EXPECT_EQ(word + total.taken, total.given); break;
        default: break;
      }
    }
    nvshmem_barrier_all();
  }
};

TEST_F(Contention, LosesNothingWhileTheOwnersGpuHasRoom) { expect_atomicity(false); }
TEST_F(Contention, LosesNothingWhileItIsFullAndPollsWithItsOwnLoads) { expect_atomicity(true); }

}  // namespace
}  // namespace oneside::testing
