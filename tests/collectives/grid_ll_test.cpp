#include "collectives/grid_ll.hpp"

#include <atomic>

#include "primitives/collective_model.hpp"

namespace oneside::testing {
namespace {

/// Threads in the place of a kernel's blocks.
struct ThreadBlocks {
  unsigned own;
  unsigned all;

  unsigned index() const { return own; }
  unsigned count() const { return all; }
  void begin() const {}
  bool finish(Thread, uint32_t& done, bool) const {
    if (std::atomic_ref(done).fetch_add(1) != all - 1) return false;
    store(done, uint32_t{0});
    return true;
  }
};

enum class Inbox { shared, own };

/// Each PE's GridInbox lies behind its destination.
class GridJob : public ThreadJob {
 public:
  GridJob(Inbox kind, int pes, size_t buffer_bytes, uint32_t first_step = 0)
      : ThreadJob(pes,
                  inbox_offset(buffer_bytes) + GridInbox::bytes(2 * packets(pes, buffer_bytes)),
                  first_step),
        is_shared_(kind == Inbox::shared),
        pes_(pes),
        buffer_bytes_(buffer_bytes) {}

  GridInbox& inbox(int pe) {
    return *reinterpret_cast<GridInbox*>(dest(pe).local + inbox_offset(buffer_bytes_));
  }
  uint64_t uses(int pe) { return inbox(pe).lease >> 32; }
  /// But for where a collective of `bytes` has its packets.
  bool is_clear(int pe, size_t bytes = 0) {
    const size_t each = 2 * packets(pes_, buffer_bytes_);
    const size_t used = 2 * GridPlan::of({Kind::alltoall, bytes}, pes_).room(pes_);
    for (size_t i = 0; i < 2 * each; ++i) {
      const WordPair pair = inbox(pe).pairs()[i];
      if (i % each >= used && (pair.first | pair.second) != 0) return false;
    }
    return true;
  }
  uint32_t take(int pe) { return inbox(pe).take(packets(pes_, buffer_bytes_)); }

  /// As a stream does it. The PEs differ in their grids, and some have room for only one block at a
  /// time.
  template <class AnyReducer>
  void launch(int me, const Collective& call, AnyReducer reducer) {
    const GridPlan plan = GridPlan::of(call, pes_);
    ASSERT_LE(plan.room(pes_), packets(pes_, buffer_bytes_));
    const unsigned count = 1 + me % 5;
    const GridCall grid =
        GridCall::of(&inbox(me), packets(pes_, buffer_bytes_), is_shared_, plan, pes_, count);
    for (int phase = 0; phase < phases_of(call, pes_); ++phase) {
      const auto block = [&](unsigned index) {
        const ThreadBlocks blocks{index, count};
        const Team members = team(Thread{}, me);
        Offers offers{};
        offers.prepare(Thread{}, members, call, grid);
        if (phase != 0 || !run_on_grid(Thread{}, blocks, members, call, reducer, grid, offers))
          run_phase(Thread{}, blocks, members, call, reducer, phase);
      };
      std::vector<std::jthread> running;
      for (unsigned index = 0; index < count; ++index)
        me % 2 == 0 ? void(running.emplace_back(block, index)) : block(index);
    }
  }

  /// One of each kind and size. The PE `in_kernel` makes its calls as a kernel does.
  void check(const std::vector<size_t>& sizes, int in_kernel = -1) {
    run(one_thread, [&](int me, Threads group) {
      int round = 0;
      for (const size_t bytes : sizes) {
        for (const Kind kind : kKinds) {
          const Collective call{kind, bytes, dest(me), source(me),
                                kind == Kind::broadcast ? round % pes_ : 0};
          check_round(group, pes_, me, call, ++round, [&](auto reducer) {
            me == in_kernel ? run_collective(group, team(group, me), call, reducer)
                            : launch(me, call, reducer);
          });
        }
      }
    });
  }

 private:
  static size_t inbox_offset(size_t buffer_bytes) {
    return divide_up(buffer_bytes, alignof(GridInbox)) * alignof(GridInbox);
  }
  static uint32_t packets(int pes, size_t buffer_bytes) {
    return 2 * (buffer_bytes / sizeof(Vector) + pes * GridPlan::kPairRows * GridPlan::kRow);
  }

  bool is_shared_;
  int pes_;
  size_t buffer_bytes_;
};

constexpr unsigned kKindCount = std::size(kKinds);

class GridLL : public ::testing::TestWithParam<int> {};
INSTANTIATE_TEST_SUITE_P(Pes, GridLL, ::testing::Values(2, 3, 5, 8));

constexpr Inbox kInboxes[] = {Inbox::shared, Inbox::own};

TEST_P(GridLL, EachCollectiveTakesOneStep) {
  for (const Inbox kind : kInboxes) {
    GridJob job(kind, GetParam(), 2100 * GetParam());
    job.check({1040, 2099, 2048, 1025});
    for (int pe = 0; pe < GetParam(); ++pe) {
      EXPECT_EQ(job.area(pe).steps_taken, 4 * kKindCount);
      EXPECT_EQ(job.inbox(pe).lease, kind == Inbox::own ? 0 : uint64_t{4} * kKindCount << 32);
    }
  }
}

TEST_P(GridLL, AGroupMayHaveSeveralRunsOfRowsOrNone) {
  for (const Inbox kind : kInboxes) {
    GridJob job(kind, GetParam(), 11000 * GetParam());
    job.check({10752, 10999, 1040, 1537});
  }
}

TEST_P(GridLL, BuffersMayBeInPlace) {
  for (const Inbox kind : kInboxes) {
    const int pes = GetParam();
    GridJob job(kind, pes, 1600 * pes);
    job.run(one_thread, [&](int me, Threads group) {
      int round = 0;
      for (const size_t bytes : {1600, 1499}) {
        const Symmetric all = job.source(me);
        const Symmetric own_block{all.local + me * bytes, all.stride};
        for (const Collective& call :
             {Collective{Kind::allreduce, bytes, all, all},
              Collective{Kind::broadcast, bytes, all, all, 1},
              Collective{Kind::fcollect, bytes, all, own_block},
              Collective{Kind::reducescatter, bytes, me % 2 == 0 ? own_block : all, all}}) {
          check_round(group, pes, me, call, ++round,
                      [&](auto reducer) { job.launch(me, call, reducer); });
        }
      }
    });
    EXPECT_EQ(job.area(0).steps_taken, 8U);
  }
}

TEST_P(GridLL, AllTakeTheLargeCollectiveWithAMemberThatCallsFromAKernel) {
  for (const Inbox kind : kInboxes) {
    GridJob job(kind, GetParam(), 2100 * GetParam());
    job.check({2099, 2048}, 1);
    EXPECT_EQ(job.area(0).steps_taken, 2 * 2 * kKindCount);
    job.check({2048});
    EXPECT_EQ(job.area(0).steps_taken, 5 * kKindCount);
  }
}

TEST_P(GridLL, AllTakeTheLargeCollectiveWhileAnotherTeamHasOneMembersInbox) {
  GridJob job(Inbox::shared, GetParam(), 2100 * GetParam());
  ASSERT_NE(job.take(1), 0U);
  job.check({2099});
  EXPECT_EQ(job.area(0).steps_taken, 2 * kKindCount);
  EXPECT_TRUE(job.is_clear(1));
  job.inbox(1).give_back(SingleBlock{});
  job.check({2099});  // The members' flags now differ.
  EXPECT_EQ(job.area(0).steps_taken, 3 * kKindCount);
  EXPECT_EQ(job.uses(0), 2 * kKindCount);
  EXPECT_EQ(job.uses(1), 1 + kKindCount);
}

TEST(GridAllreduce, TwoShotsAreExactInPlaceOrNot) {
  for (const Inbox kind : kInboxes) {
    constexpr int pes = 7;
    constexpr size_t kLeast = 64 << 10;
    GridJob job(kind, pes, kLeast + 4096);
    job.run(one_thread, [&](int me, Threads group) {
      int round = 0;
      for (const size_t bytes : {kLeast, kLeast + 16, kLeast + 3001}) {
        for (const Symmetric dest : {job.dest(me), job.source(me)}) {
          const Collective call{Kind::allreduce, bytes, dest, job.source(me)};
          EXPECT_EQ(GridPlan::of(call, pes).shots, 2U);
          check_round(group, pes, me, call, ++round,
                      [&](auto reducer) { job.launch(me, call, reducer); });
        }
      }
    });
    EXPECT_EQ(job.area(0).steps_taken, 6U);
  }
}

TEST(GridInbox, StepsThatRetirePacketsTakeTheLargeCollective) {
  for (const uint32_t first : {(1U << 30) - 2, (1U << 30) + 1}) {
    GridJob job(Inbox::shared, 3, 3 * 1100, first);
    job.check({1100});
    EXPECT_EQ(job.area(0).steps_taken, first + kKindCount + 1);
    EXPECT_EQ(job.inbox(0).lease, uint64_t{kKindCount} << 32);
  }
}

TEST(GridInbox, OldPacketsAreGoneBeforeTheirFlagComesAgain) {
  GridJob job(Inbox::shared, 2, 2 * 1100);
  job.inbox(0).lease = uint64_t{(1U << 30) - kKindCount} << 32;
  job.check({1100});
  EXPECT_FALSE(job.is_clear(0));
  ASSERT_NE(job.take(0), 0U);
  EXPECT_TRUE(job.is_clear(0));
}

TEST_P(GridLL, PacketsForAnOwnInboxGoBeforeAllHaveOffered) {
  GridJob job(Inbox::own, GetParam(), 2100 * GetParam());
  job.check({2099}, 1);
  EXPECT_FALSE(job.is_clear(1));
  job.check({1040, 2099});  // Those that nobody read are not taken for these.
  EXPECT_EQ(job.area(0).steps_taken, 4 * kKindCount);
}

TEST(GridInbox, AnOwnOneIsClearedBeforeAStepsFlagComesAgain) {
  constexpr int pes = 3;
  // The large collective's two steps, or two barriers, are those that retire packets.
  for (const bool in_barriers : {false, true}) {
    GridJob job(Inbox::own, pes, pes * 11000);
    job.check({10999});
    for (int pe = 0; pe < pes; ++pe) job.area(pe).steps_taken = 1U << 31;
    job.run(one_thread, [&](int me, Threads group) {
      const Collective call{Kind::fcollect, 1100, job.dest(me), job.source(me)};
      if (!in_barriers) return job.launch(me, call, NoReducer{});
      for (int i = 0; i < 2; ++i) barrier(group, job.team(group, me), Collective{});
    });
    job.check({1100});
    // The first of those took the large collective.
    EXPECT_EQ(job.area(0).steps_taken, (1U << 31) + 2 + 1 + kKindCount);
    for (int pe = 0; pe < pes; ++pe) EXPECT_TRUE(job.is_clear(pe, 1100));
  }
}

}  // namespace
}  // namespace oneside::testing
