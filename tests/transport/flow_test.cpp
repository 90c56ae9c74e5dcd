// Flow control: what a slow peer costs in memory, and that its victims show in hang reports.

#include "proxy/proxy_job.hpp"

namespace oneside::testing {
namespace {

using namespace network;

constexpr size_t kWindowAndAMessage = window_bytes(2) + kMostMessageBytes;

TEST(FlowControl, LimitsShrinkAsTheJobGrowsButLeaveRoomForTwoMessages) {
  for (int n_pes = 1; n_pes <= kMaxPes; ++n_pes) {
    ASSERT_GE(window_bytes(n_pes), 2 * kMostMessageBytes);
    ASSERT_LE(n_pes * window_bytes(n_pes), std::max(64 * MiB, 128 * KiB * n_pes));
    ASSERT_LE(n_pes * most_unanswered(n_pes), std::max(65536, 64 * n_pes));
  }
}

class SlowPeer : public ::testing::TestWithParam<HeapPath> {
 protected:
  /// Returns when PE `pe`'s proxy has had a turn since the call, by way of PE 2.
  void let_work(int pe) {
    uint64_t word = 0;
    for (int trip = 0; trip < 2; ++trip) {
      job[2].perform([&](Operations& operations, const Done& done) {
        operations.get(Location::on_host(&word), job.remote(pe, 8 * MiB), 8, done);
      });
    }
  }

  ProxyJob job{3, GetParam()};
};
INSTANTIATE_TEST_SUITE_P(, SlowPeer, ::testing::Values(HeapPath::host, HeapPath::staged), name_of);

TEST_P(SlowPeer, GetsOneWindowOfPutsAndTheCallerShowsAsWaiting) {
  constexpr uint64_t kPuts = 12000;
  const Bytes data = noise(KiB, 1);
  job[1].nic->is_stopped = true;
  const std::jthread caller([&] {
    for (uint64_t i = 0; i < kPuts; ++i) {
      job[0].proxy->submit(
          [&](Operations& operations) {
            operations.put(job.remote(1, 64), {Location::on_host(data.data()), data.size()});
            operations.atomic({AtomicOp::add, 8, 1}, job.remote(1, 0));
          },
          Proxy::FlushPolicy::batch, "the put");
    }
  });
  EXPECT_TRUE(eventually([&] { return job.shows_wait_in("the put"); }));
  let_work(0);
  EXPECT_LE(job[0].nic->bytes_sent, kWindowAndAMessage + KiB);
  job[1].nic->is_stopped = false;
  EXPECT_TRUE(eventually([&] { return load(job[1].word(0)) == kPuts; }));
}

TEST_P(SlowPeer, HasItsRepliesMadeOnlyAsItTakesThem) {
  constexpr int kGets = 500;
  const Bytes data = noise(kMostEagerBytes, 1);
  std::memcpy(job[0].bytes, data.data(), data.size());
  // Whichever is less: the window, or what the transport may hold.
  for (const bool held : {false, true}) {
    const size_t before = job[0].nic->bytes_sent;
    job[0].nic->holds_messages = held;
    job[1].nic->is_stopped = true;
    Bytes copy(data.size());
    job[1].proxy->submit([&](Operations& operations) {
      for (int i = 0; i < kGets; ++i)
        operations.get(Location::on_host(copy.data()), job.remote(0, 0), copy.size());
    });
    EXPECT_TRUE(eventually([&] { return job[0].nic->bytes_sent > before; }));
    let_work(0);
    EXPECT_LE(job[0].nic->bytes_sent - before, held ? MiB : kWindowAndAMessage);
    job[1].nic->is_stopped = false;
    job[1].proxy->quiet({});
    EXPECT_EQ(copy, data);
  }
}

TEST_P(SlowPeer, IsAskedForOnlySoManyReplies) {
  const size_t most = most_unanswered(3);
  uint64_t word = 0;
  job[1].nic->is_stopped = true;
  job[0].proxy->submit([&](Operations& operations) {
    for (size_t i = 0; i < 2 * most; ++i)
      operations.get(Location::on_host(&word), job.remote(1, 0), 8);
  });
  let_work(0);
  EXPECT_LE(job[0].nic->bytes_sent, most * sizeof(OpHeader) + KiB);
  job[1].nic->is_stopped = false;
  job[0].proxy->quiet({});
  EXPECT_GE(job[0].nic->bytes_sent, 2 * most * sizeof(OpHeader));
}

TEST_P(SlowPeer, TwoThatFloodEachOtherBothFinish) {
  const int count = 2 * most_unanswered(3);
  const Bytes data = noise(2 * KiB, 1);
  std::array<Bytes, 2> copies{Bytes(data.size()), Bytes(data.size())};
  std::atomic<int> finished = 0;
  for (const int pe : {0, 1}) {
    std::memcpy(job[pe].bytes + MiB, data.data(), data.size());
    job[pe].nic->is_stopped = true;
  }
  for (const int pe : {0, 1}) {
    job[pe].proxy->submit([&](Operations& operations) {
      for (int i = 0; i < count; ++i) {
        operations.get(Location::on_host(copies[pe].data()), job.remote(1 - pe, MiB), data.size());
        operations.put(job.remote(1 - pe, 0), {Location::on_host(data.data()), data.size()});
      }
      operations.flush(when_done([&] { ++finished; }));
    });
  }
  job[0].nic->is_stopped = job[1].nic->is_stopped = false;
  EXPECT_TRUE(eventually([&] { return finished == 2; }));
  for (const int pe : {0, 1}) job[pe].proxy->halt();
  EXPECT_THAT(copies, ::testing::Each(data));
}

TEST(StoppedPeer, AKernelThatWaitsForItsAnswerOrForRoomShowsAsWaiting) {
  constexpr const char* kCall = "a kernel's or a stream's call";
  for (const bool awaited : {true, false}) {
    ProxyJob job(2, HeapPath::staged);
    // Enough to fill the window, the proxy's queue and the FIFO.
    const uint64_t count =
        awaited ? 1 : window_bytes(2) / sizeof(OpHeader) + 4 * FifoMemory::kSlots;
    job[1].nic->is_stopped = true;
    std::jthread kernel([&] {
      for (uint64_t i = 0; i < count; ++i) {
        job[0].fifo().post({RequestKind::atomic, AtomicOp::add, 8,
                            Request::flags_for(false, awaited), 1, 0, 0, 0,
                            address_of(job[0].heap + i % 2 * 8), 1, 0});
      }
      job[0].fifo().quiet();
    });
    EXPECT_TRUE(eventually([&] { return job.shows_wait_in(kCall); }));
    job[1].nic->is_stopped = false;
    kernel.join();
    EXPECT_EQ(job[1].word(0) + job[1].word(1), count);
    EXPECT_TRUE(eventually([&] { return !job.shows_wait_in(kCall); }));
  }
}

}  // namespace
}  // namespace oneside::testing
