// The FIFO, with CPU threads in the place of a kernel's.

#include "primitives/thread_job.hpp"
#include "proxy/proxy_job.hpp"

namespace oneside::testing {
namespace {

using namespace network;
using ::testing::HasSubstr;

constexpr uint8_t kCarriedBack = Request::kCarried | Request::kAwaited;

/// Request numbers go round in the middle of each test.
class Fifo : public ::testing::TestWithParam<HeapPath> {
 protected:
  Request transfer(RequestKind kind, uint8_t flags, size_t offset, const void* local,
                   size_t bytes) {
    return {kind,
            AtomicOp::set,
            8,
            flags,
            1,
            address_of(me.heap + offset),
            address_of(local),
            bytes,
            0,
            0,
            0};
  }
  Request add(size_t offset, uint8_t flags) {
    return {RequestKind::atomic,
            AtomicOp::add,
            8,
            flags,
            1,
            0,
            0,
            0,
            address_of(me.heap + offset),
            1,
            0};
  }
  static void in_threads(unsigned count, const std::function<void(Threads)>& body) {
    ThreadJob(1, 0).run([=](int) { return count; }, [&](int, Threads group) { body(group); });
  }

  ProxyJob job{2, GetParam(), ~uint32_t{0} - 20};
  ProxyJob::Pe& me = job[0];
  ProxyJob::Pe& peer = job[1];
};
INSTANTIATE_TEST_SUITE_P(, Fifo,
                         ::testing::Values(HeapPath::staged, HeapPath::direct,
                                           HeapPath::nic_gpu_flushed),
                         name_of);

TEST_P(Fifo, ManyThreadsOverfillItAndLoseNothing) {
  constexpr unsigned kThreads = 6;
  constexpr uint64_t kEach = FifoMemory::kSlots / 2;
  in_threads(kThreads, [&](Threads group) {
    for (uint64_t i = 1 + group.rank() * kEach; i <= (1 + group.rank()) * kEach; ++i) {
      me.fifo().transfer(Thread{}, transfer(RequestKind::put, Request::kCarried, 8 * i, &i, 8));
      me.fifo().post(add(0, i % 500 == 0 ? Request::kAwaited : 0));
    }
    me.fifo().quiet();
    EXPECT_EQ(peer.word((1 + group.rank()) * kEach), (1 + group.rank()) * kEach);
  });
  EXPECT_EQ(peer.word(0), kThreads * kEach);
  for (uint64_t i = 1; i <= kThreads * kEach; ++i) ASSERT_EQ(peer.word(i), i);
}

TEST_P(Fifo, AGroupCarriesAnySizeBothWaysAndTheSignalComesLast) {
  uint64_t round = 0;
  for (const size_t size :
       {0, 1, 7, 1023, 1024, 16384, 16385, 128 << 10, (128 << 10) + 5, 9000001}) {
    const Bytes data = noise(size + 1, size);
    Bytes back(size + 2);
    Request put = transfer(RequestKind::put, Request::kCarried, 11, data.data() + 1, size);
    put.word = address_of(me.heap);
    put.operand = ++round;
    in_threads(3, [&](Threads group) { me.fifo().transfer(group, put); });
    ASSERT_TRUE(eventually([&] { return load(peer.word(0)) == round; }));
    EXPECT_EQ(std::memcmp(peer.bytes + 11, data.data() + 1, size), 0) << size;
    in_threads(3, [&](Threads group) {
      me.fifo().transfer(group,
                         transfer(RequestKind::get, kCarriedBack, 11, back.data() + 1, size));
    });
    EXPECT_EQ(std::memcmp(back.data() + 1, data.data() + 1, size), 0) << size;
    EXPECT_EQ(back.back(), 0);
  }
}

TEST_P(Fifo, ABlockingPutFreesItsSourceAndAFenceOrdersTheNext) {
  constexpr size_t kSize = 700 * KiB;
  for (int round = 1; round <= 10; ++round) {
    std::memset(me.bytes, round, kSize);
    std::memset(me.bytes + MiB, -round, kSize);
    me.fifo().transfer(Thread{}, transfer(RequestKind::put, 0, 0, me.heap, kSize));
    me.fifo().fence();
    me.fifo().transfer(Thread{},
                       transfer(RequestKind::put, Request::kAwaited, 0, me.heap + MiB, kSize));
    std::memset(me.bytes + MiB, 0, kSize);
    me.fifo().transfer(Thread{}, transfer(RequestKind::get, 0, 0, me.heap + 2 * MiB, kSize));
    me.proxy->quiet({});  // The host's quiet covers what kernels have posted.
    ASSERT_EQ(std::count(me.bytes + 2 * MiB, me.bytes + 2 * MiB + kSize, static_cast<char>(-round)),
              kSize);
  }
}

TEST_P(Fifo, StridedElementsGoThereAndBack) {
  const std::array<uint32_t, 6> values{1, 2, 3, 4, 5, 6};
  std::array<uint32_t, 3> back{};
  in_threads(2, [&](Threads group) {
    me.fifo().transfer(group, RequestKind::put, {me.heap + 64, values.data(), -3, 2, 3, 4}, 1);
    me.fifo().transfer(group, RequestKind::get, {back.data(), me.heap + 40, 1, 3, 3, 4}, 1);
  });
  EXPECT_THAT(back, ::testing::ElementsAre(5, 3, 1));
}

TEST_P(Fifo, AQuietAsksTheProxyOnlyIfSomethingIsOutstanding) {
  const auto posted = [&] { return load(me.fifo().counters->last_stamp); };
  me.fifo().post(add(0, Request::kAwaited));
  const uint64_t before = posted();
  me.fifo().quiet();
  EXPECT_EQ(posted(), before);

  me.fifo().post(add(0, 0));
  in_threads(4, [&](Threads) {
    me.fifo().quiet();
    EXPECT_EQ(load(peer.word(0)), 2);
  });
  EXPECT_EQ(posted(), before + 2);
}

TEST_P(Fifo, ACollectiveThatWaitsTakesNoSlot) {
  const Collective call{CollectiveKind::broadcast, 300, {}, {}, 3};
  std::atomic<bool> has_come = false;
  me.on_collective = [&](const FifoConsumer::PostedCollective& posted) {
    EXPECT_EQ(std::tuple(posted.team, posted.call.code(), posted.call.bytes, posted.workers),
              std::tuple(5, call.code(), call.bytes, 2));
    has_come = true;
  };
  me.fifo().post(
      {RequestKind::collective, AtomicOp::fetch, 0, 0, 5, 0, 0, 2, 0, call.bytes, call.code()});
  for (uint32_t i = 0; i < 2 * FifoMemory::kSlots; ++i) me.fifo().post(add(0, 0));
  EXPECT_EQ(me.fifo().post(add(0, Request::kAwaited)), 2 * FifoMemory::kSlots);
  EXPECT_TRUE(has_come);
}

TEST_P(Fifo, AnAddressThatIsNotSymmetricIsNamed) {
  me.fifo().post(add(ProxyJob::kHeapBytes, 0));
  EXPECT_THAT(job.next_failure(), HasSubstr("as memory of PE 1, but they are not symmetric"));
}

}  // namespace
}  // namespace oneside::testing
