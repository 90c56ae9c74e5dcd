#include "oneside/primitives/team.hpp"

#include <gtest/gtest.h>

#include "platform/settings.hpp"

namespace oneside {
namespace {

TEST(Members, TranslateBetweenStridedAndListedTeamsOfTheLargestJob) {
  std::vector<uint16_t> pes(kMaxPes);
  for (int rank = 0; rank < kMaxPes; ++rank) pes[rank] = rank * 7 % kMaxPes;
  const MemberList list{pes.data(), {}};
  const Members shuffled{kMaxPes, 0, 0, 0, &list};
  const Members world{kMaxPes, 0, 0, 1, nullptr};
  const Members falling{5000, 0, 16000, -3, nullptr};
  for (int rank = 0; rank < kMaxPes; ++rank) {
    const int pe = pes[rank];
    ASSERT_EQ(shuffled.translate(rank, world), pe);
    const bool is_member = pe <= 16000 && pe > 1000 && pe % 3 == 1;
    ASSERT_EQ(shuffled.translate(rank, falling), is_member ? (16000 - pe) / 3 : -1);
  }
  for (const int rank : {0, kMostMapped, kMaxPes - 1})
    EXPECT_EQ(world.translate(pes[rank], shuffled), rank);
  for (const int rank : {-1, kMaxPes}) EXPECT_EQ(shuffled.translate(rank, world), -1);
  EXPECT_EQ(world.translate(0, Members::none()), -1);
  EXPECT_EQ(world.translate(7, {1, 0, 0, 0, &list}), -1);
}

}  // namespace
}  // namespace oneside
