#include <sys/wait.h>

#include <csignal>

#include "bootstrap/pe_list.hpp"
#include "bootstrap/threads_as_pes.hpp"
#include "platform/mapping.hpp"

namespace oneside::testing {
namespace {

off_t size_of(const Descriptor& file) { return file ? ::lseek(file.get(), 0, SEEK_END) : -1; }

class AnySize : public ::testing::TestWithParam<int> {};
INSTANTIATE_TEST_SUITE_P(Bootstrap, AnySize, ::testing::Values(1, 2, 3, 7));

TEST_P(AnySize, GathersMoreThanASocketHolds) {
  Pes pes;
  pes.start_all(GetParam(), [](Bootstrap& bootstrap) {
    check_numbers(bootstrap);
    const std::vector mine(MiB, static_cast<std::byte>(bootstrap.pe()));
    std::vector<std::byte> all(MiB * bootstrap.n_pes());
    bootstrap.allgather_bytes(mine, all);
    for (size_t at = 0; at < all.size(); at += 4099)
      ASSERT_EQ(static_cast<size_t>(all[at]), at / MiB);
  });
  EXPECT_THAT(pes.errors(), Each(""));
}

TEST_P(AnySize, PassesFilesAndTheirAbsence) {
  Pes pes;
  pes.start_all(GetParam(), [](Bootstrap& bootstrap) {
    const Descriptor mine = create_memory_file("test", 100 + bootstrap.pe());
    EXPECT_EQ(size_of(bootstrap.island().broadcast(mine)), 100);
    EXPECT_FALSE(bootstrap.island().broadcast({}));
    const Descriptor none;
    const std::vector<Descriptor> all =
        bootstrap.island().exchange(bootstrap.pe() % 3 == 1 ? none : mine);
    for (int pe = 0; pe < bootstrap.n_pes(); ++pe) {
      EXPECT_EQ(size_of(all[pe]), pe % 3 == 1 ? -1 : 100 + pe);
    }
    check_numbers(bootstrap);
  });
  EXPECT_THAT(pes.errors(), Each(""));
}

TEST_P(AnySize, GathersBlobsOfAnySizeAndSharesOneKey) {
  Pes pes;
  pes.start_all(GetParam(), [](Bootstrap& bootstrap) {
    const auto blob_of = [](int pe) {
      return std::vector(pe % 3 * 100, static_cast<std::byte>(pe));
    };
    const auto blobs = bootstrap.allgather_blobs(blob_of(bootstrap.pe()));
    for (int pe = 0; pe < bootstrap.n_pes(); ++pe)
      EXPECT_TRUE(std::ranges::equal(blobs[pe], blob_of(pe))) << pe;
    EXPECT_THAT(bootstrap.allgather(bootstrap.key()), Each(bootstrap.key()));
    EXPECT_NE(bootstrap.key(), JobKey{});
  });
  EXPECT_THAT(pes.errors(), Each(""));
}

TEST(Bootstrap, IslandsNeedNotBeConsecutiveAndFilesStayOnThem) {
  Pes pes;
  pes.start_all(5, [&](Bootstrap& bootstrap) {
    const int pe = bootstrap.pe();
    bootstrap.narrow_island(pe % 2 == 0 ? std::vector{0, 2, 4} : std::vector{1, 3});
    EXPECT_EQ(bootstrap.island().rank(), pe / 2);
    EXPECT_EQ(size_of(bootstrap.island().broadcast(create_memory_file("test", pe))), pe % 2);
    bootstrap.narrow_island(pe % 2 == 1 ? std::vector{1, 3}
                            : pe == 2   ? std::vector{2}
                                        : std::vector{0, 4});
    EXPECT_EQ(bootstrap.island().allgather(pe).back(), pe % 2 == 1 ? 3 : pe == 2 ? 2 : 4);
    check_numbers(bootstrap);
  });
  EXPECT_THAT(pes.errors(), Each(""));
}

TEST(Bootstrap, CredentialsServeBootstrapsBackToBackAndThenFewerPes) {
  Pes pes;
  pes.start_all(4, [&](Bootstrap& first) {
    for (int round = 0; round < 50; ++round) {
      Bootstrap next({first.pe(), 4, pes.credentials, 0, ""}, kLongEnough);
      check_numbers(next);
    }
    check_numbers(first);
    if (first.pe() < 2) return;
    Bootstrap smaller({3 - first.pe(), 2, pes.credentials, 0, ""}, kLongEnough);
    check_numbers(smaller);
  });
  EXPECT_THAT(pes.errors(), Each(""));
}

TEST(Bootstrap, EveryPeListsTheMissingWhenTheFirstRunsOutOfTime) {
  Pes pes;
  pes.start(0, 8);
  pes.start(1, 8);
  pes.start(5, 8, {}, 1s);
  EXPECT_THAT(pes.errors(), Each(StartsWith("PEs 2-4, 6-7 of 8 did not call init within")));
}

TEST(Bootstrap, TheMissingAreListedWithoutPeZeroToo) {
  Pes pes;
  pes.start(1, 4, {}, 200ms);
  pes.start(3, 4);
  EXPECT_THAT(pes.errors(), Each(StartsWith("PEs 0, 2 of 4 did not call init within 0.2 s")));
}

TEST(Bootstrap, PesThatDisagreeOnTheCountAreBothTold) {
  Pes pes;
  pes.start(0, 2);
  pes.start(1, 3);
  EXPECT_THAT(pes.errors(), Each(HasSubstr("has 2 PEs, and PE 1 that it has 3")));
}

TEST(Bootstrap, RefusesImpossibleNumbers) {
  for (const auto& [pe, n_pes] : {std::pair{0, 0}, {0, kMaxPes + 1}, {-1, 2}, {2, 2}}) {
    Pes pes;
    pes.start(pe, n_pes);
    EXPECT_THAT(pes.errors(), Each(StartsWith("the test gives ")));
  }
}

TEST(Bootstrap, TakesTheLargestJobAndNamesTheLimitAboveIt) {
  Pes pes;
  pes.start(0, 16384, {}, 1ms);
  pes.start(1, 16385, {}, Seconds(0));
  EXPECT_THAT(pes.errors(),
              ::testing::ElementsAre(StartsWith("PEs 1-16383 of 16384 did not call init"),
                                     "the test gives the job 16385 PEs; start from 1 to 16384"));
}

TEST(Bootstrap, CutsALongListOfPesShort) {
  std::vector<int> even(kMaxPes / 2);
  for (int i = 0; i < std::ssize(even); ++i) even[i] = 2 * i;
  EXPECT_THAT(name_pes(even), ::testing::EndsWith(", 196, 198 and 8092 more"));
}

TEST(Bootstrap, AnExchangeFailsEverywhereOnceAPeHasLeft) {
  Pes pes;
  pes.start_all(3, [](Bootstrap& bootstrap) {
    if (bootstrap.pe() != 2) bootstrap.allgather(0);
  });
  EXPECT_THAT(pes.errors(),
              ::testing::ElementsAre("PE 2 has left the job", "PE 0 has left the job", ""));
}

TEST(Bootstrap, ADeathShowsThoughAForkedChildLivesOn) {
  const JobCredentials credentials = JobCredentials::random();
  int ends[2];
  ASSERT_EQ(::pipe(ends), 0);
  const Descriptor child_lives_until(ends[0]);
  const Descriptor test_is_over(ends[1]);
  const pid_t pe = ::fork();
  if (pe == 0) {
    ::close(ends[1]);
    const Bootstrap bootstrap({1, 2, credentials, 0, ""}, kLongEnough);
    if (::fork() == 0) Deadline::after(kLongEnough).wait(ends[0], POLLIN);
    ::_exit(0);
  }
  Bootstrap bootstrap({0, 2, credentials, 0, ""}, kLongEnough);
  ::waitpid(pe, nullptr, 0);
  EXPECT_EQ(error_of([&] { bootstrap.allgather(0); }), "PE 1 has left the job");
}

TEST(PeList, IsCompact) {
  EXPECT_EQ(name_pes(std::vector{3}), "PE 3");
  EXPECT_EQ(name_pes(std::vector{0, 2, 3, 4, 9}), "PEs 0, 2-4, 9");
}

}  // namespace
}  // namespace oneside::testing
