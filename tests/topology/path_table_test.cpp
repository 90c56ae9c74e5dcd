#include "topology/path_table.hpp"

#include <gmock/gmock.h>

#include <random>

#include "topology/hardware.hpp"

namespace oneside {
namespace {

using ::testing::ElementsAre;

TEST(PathTable, NodesAreIslandsHoweverTheirPesAreNumbered) {
  const std::vector nodes{0, 1, 0, 1, 0, 0};
  EXPECT_THAT(leaders_by_node(nodes, 0), ElementsAre(0, 1, 0, 1, 0, 0));
  EXPECT_THAT(leaders_by_node(nodes, 3), ElementsAre(0, 1, 0, 3, 4, 4));

  const PathTable paths(4, leaders_by_node(nodes, 0), AtomicAgent::native);
  EXPECT_THAT(paths.island(), ElementsAre(0, 2, 4, 5));
  EXPECT_EQ(paths.island_rank(), 2);
  EXPECT_EQ(paths[0].distance, -2);
  EXPECT_EQ(paths[0].atomics, AtomicAgent::native);
  EXPECT_FALSE(paths[3].mapped);
  EXPECT_EQ(paths[3].atomics, AtomicAgent::proxy);
  EXPECT_EQ(std::pair(paths.run().first, paths.run().count), std::pair(4, 2));
}

TEST(PathTable, WhateverCanMapWhatThePesAgreeAndMapOnlyThat) {
  std::mt19937 dice(1);
  for (int round = 0; round < 300; ++round) {
    const int count = 1 + static_cast<int>(dice() % 9);
    std::vector<bool> access(count * count);
    for (auto&& can : access) can = dice() % 5 != 0;
    const auto can_map = [&](int from, int to) { return from == to || access[from * count + to]; };
    const std::vector<int> leaders = leaders_by_access(count, can_map);
    for (int me = 0; me < count; ++me) {
      const PathTable mine(me, leaders, AtomicAgent::native);
      for (int pe = 0; pe < count; ++pe) {
        const Path back = PathTable(pe, leaders, AtomicAgent::native)[me];
        ASSERT_EQ(mine[pe].mapped, back.mapped);
        ASSERT_EQ(mine[pe].distance, -back.distance);
        if (mine[pe].mapped) {
          ASSERT_TRUE(can_map(me, pe));
          ASSERT_EQ(mine.island()[mine.island_rank() + mine[pe].distance], pe);
        }
        if (pe >= mine.run().first && pe < mine.run().first + mine.run().count) {
          ASSERT_TRUE(mine[pe].mapped && mine[pe].distance == pe - me);
        }
      }
    }
  }
}

TEST(PathTable, KernelsGetItAsBits) {
  std::vector<int> nodes(70);
  for (int pe = 0; pe < 70; ++pe) nodes[pe] = pe % 16;
  DeviceState state{};
  PathTable(35, leaders_by_node(nodes, 0), AtomicAgent::native).pack_into(state);
  const auto word = [&](int i) {
    return std::pair(state.paths[i].mapped, state.paths[i].first_distance);
  };
  EXPECT_EQ(word(0), std::pair(1U << 3 | 1U << 19, -2));
  EXPECT_EQ(word(1), std::pair(1U << 3 | 1U << 19, 0));
  EXPECT_EQ(word(2), std::pair(1U << 3, 2));
  EXPECT_EQ(std::tuple(state.plain_pes, state.island_rank, state.island_size), std::tuple(0, 2, 5));
}

TEST(PathTable, AnIslandTakesLocksOnlyIfAPairOfItsOwnLacksAtomics) {
  const std::vector leaders{0, 0, 2, 2};
  const auto has_atomics = [](int from, int to) { return from == to || from + to == 1; };
  EXPECT_EQ(island_atomic_agent(leaders, 1, has_atomics), AtomicAgent::native);
  EXPECT_EQ(island_atomic_agent(leaders, 2, has_atomics), AtomicAgent::locks);
}

TEST(Hardware, AssumptionsOnlyTakeAway) {
  const auto facts = [](const Assumptions& assumed, int from, int to) {
    const PeerFacts found =
        Hardware(assumed).between({from, Hardware::Uuid{}}, {to, Hardware::Uuid{}});
    return std::pair(found.access, found.atomics);
  };
  Assumptions assumed;
  EXPECT_EQ(facts(assumed, 0, 1), std::pair(true, true));
  assumed.apart = {{0, 2}};
  EXPECT_EQ(facts(assumed, 2, 0), std::pair(false, false));
  assumed.no_peer_atomics = true;
  EXPECT_EQ(facts(assumed, 0, 1), std::pair(true, false));
  assumed.no_peer_access = true;
  EXPECT_FALSE(facts(assumed, 0, 1).first);
  EXPECT_TRUE(facts(assumed, 1, 1).first);
}

}  // namespace
}  // namespace oneside
