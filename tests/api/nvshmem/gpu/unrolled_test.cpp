// Stream collectives on whole vectors, which the library's unrolled loops serve. They have a job of
// their own, and teams come last, since grids start differently once a team has used one.

#include <numeric>

#include "api/nvshmem/gpu/litmus.hpp"
#include "api/nvshmem/harness/job.hpp"
#include "api/nvshmem/harness/programs.hpp"

namespace oneside::testing {
namespace {

using Unrolled = InGpuJob;

constexpr size_t kAsPackets = 48 << 10;
constexpr size_t kTooLargeForPackets = 1100 << 10;

/// `op` on about `bytes` in all. The last row of each block has five vectors.
Call on_whole_vectors(Op op, Type type, size_t bytes, size_t members = n_pes()) {
  const size_t block = op == Op::sum_reduce ? bytes : 2 * bytes / members;
  return in_bytes({.op = op, .type = type, .count = (block / 512 * 512 + 80) / size_of(type)});
}

void add_each_kind(Trial& trial, size_t bytes, const Team& team = Team::world()) {
  for (const Op op : {Op::fcollect, Op::sum_reduce, Op::alltoall, Op::sum_reducescatter})
    add_collective(trial, on_whole_vectors(op, Type::int_, bytes, team.members.size()), 0, team);
}

TEST_F(Unrolled, EachKindIsExactAtEachSize) {
  Trial trial;
  for (size_t bytes = 20 << 10; bytes < 2 * kTooLargeForPackets; bytes *= 3)
    add_each_kind(trial, bytes);
  EXPECT_AS_MODELLED(trial, Form::stream);
}

TEST_F(Unrolled, EachCommonSumIsExactInPlace) {
  Trial trial;
  for (const Type type : {Type::half_, Type::bfloat16_, Type::float_, Type::double_, Type::long_}) {
    const auto count = [&](size_t bytes) {
      return on_whole_vectors(Op::sum_reduce, type, bytes).count;
    };
    add_series(trial,
               {{Op::sum_reduce}, type, {count(kAsPackets), count(kTooLargeForPackets)}, 0, true});
  }
  EXPECT_AS_MODELLED(trial, Form::stream);
}

TEST_F(Unrolled, AMemberMayCallFromAKernel) {
  Trial trial;
  for (const size_t bytes : {kAsPackets, kTooLargeForPackets}) add_each_kind(trial, bytes);
  EXPECT_AS_MODELLED(trial, me() == n_pes() / 2 ? Form::block : Form::stream);
}

TEST_F(Unrolled, SomeMembersMayHaveAMisalignedSource) {
  for (const size_t bytes : {kAsPackets, kTooLargeForPackets}) {
    const size_t count = on_whole_vectors(Op::fcollect, Type::int_, bytes).count / sizeof(int);
    std::vector<int> expected(n_pes() * count);
    std::iota(expected.begin(), expected.end(), 1);
    const size_t shift = me() % 2;
    std::vector<int> given(shift + count);
    std::copy_n(&expected[me() * count], count, &given[shift]);
    const Array<int> source(given, Memory::device);
    const Array<int> all{std::vector<int>(expected.size())};
    run({Form::stream}, {in_bytes({Op::fcollect, Type::int_, all.at(0), source.at(shift), count})});
    EXPECT_TRUE(all.read() == expected) << count << " elements";
  }
}

TEST_F(Unrolled, OldPacketsAreRetiredEveryBillionSteps) {
  uint32_t turn = 0;
  for (const size_t bytes : {kAsPackets, kTooLargeForPackets}) {
    // The trial's own barriers take a few steps, so these put each call on the turn at some time.
    for (uint32_t lead = 2; lead <= 8; lead += 2) {
      Trial trial;
      add_each_kind(trial, bytes);
      add_each_kind(trial, kAsPackets);
      nvshmem_barrier_all();
      launch_skip_steps((turn += 1U << 30) - lead);
      finish_kernels();
      EXPECT_AS_MODELLED(trial, Form::stream);
    }
  }
}

TEST_F(Unrolled, TeamsMayHaveAnyStrideAndNumbers) {
  const Team even = split(Team::world(), 0, 2, (n_pes() + 1) / 2);
  const Team backwards = split(Team::world(), n_pes() - 1, -1, n_pes());
  Team shuffled{NVSHMEM_TEAM_INVALID, Team::world().members};
  std::swap(shuffled.members.front(), shuffled.members[n_pes() / 2]);
  nvshmem_team_config_t config = NVSHMEM_TEAM_CONFIG_INITIALIZER;
  ASSERT_EQ(nvshmemx_team_get_uniqueid(&config.uniqueid), NVSHMEMX_SUCCESS);
  config.uniqueid = gather(config.uniqueid).back();
  ASSERT_EQ(nvshmemx_team_init(&shuffled.handle, &config, NVSHMEM_TEAM_CONFIG_MASK_UNIQUEID,
                               n_pes(), shuffled.members[me()]),
            NVSHMEMX_SUCCESS);
  Trial trial;
  for (const Team& team : {even, backwards, shuffled, Team::world()}) {
    for (const size_t bytes : {kAsPackets, kTooLargeForPackets}) add_each_kind(trial, bytes, team);
  }
  EXPECT_AS_MODELLED(trial, Form::stream);
  for (const Team& team : {even, backwards, shuffled}) nvshmem_team_destroy(team.handle);
}

}  // namespace
}  // namespace oneside::testing
