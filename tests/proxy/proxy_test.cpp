// The proxy's promises, on every path to a heap.

#include "platform/error.hpp"
#include "proxy/proxy_job.hpp"
#include "transport/registration_cache.hpp"

namespace oneside::testing {
namespace {

using namespace network;
using ::testing::HasSubstr;

bool holds(const char* memory, const Bytes& wanted) {
  return std::memcmp(memory, wanted.data(), wanted.size()) == 0;
}

void put_from_heap(ProxyJob::Pe& pe, size_t from, RemoteAddress to, size_t bytes) {
  pe.perform([&](Operations& operations, const Done& done) {
    operations.put(to, {pe.proxy->locate(pe.heap + from), bytes}, done);
    operations.flush(done);
  });
}

class Proxies : public ::testing::TestWithParam<HeapPath> {
 protected:
  /// More than the staging buffers hold, or than a peer's share of a NIC's bounce buffers.
  size_t large() {
    return job[0].nic != nullptr || GetParam() == HeapPath::nic_staged ? 10 * MiB : 2 * MiB;
  }

  ProxyJob job{3, GetParam()};
};
INSTANTIATE_TEST_SUITE_P(, Proxies, kMessagePaths, name_of);
INSTANTIATE_TEST_SUITE_P(OneSided, Proxies, ::testing::ValuesIn(kNicPaths), name_of);

TEST_P(Proxies, PutAndGetEverySizeAcrossRegions) {
  constexpr size_t kAt = 4 * MiB - 1001;
  for (const size_t size : {size_t{1}, size_t{8}, size_t{4097}, kMostEagerBytes,
                            kMostEagerBytes + 1, MiB + 3, large() + MiB}) {
    const Bytes data = noise(size, size);
    std::memcpy(job[0].bytes + 3, data.data(), size);
    put_from_heap(job[0], 3, job.remote(1, kAt), size);
    EXPECT_TRUE(holds(job[1].bytes + kAt, data)) << size;
    EXPECT_EQ(job[1].bytes[kAt + size], 0) << size;

    Bytes on_host(size);
    job[2].perform([&](Operations& operations, const Done& done) {
      operations.get(Location::on_host(on_host.data()), job.remote(1, kAt), size, done);
      operations.get(job[2].proxy->locate(job[2].heap + 5), job.remote(1, kAt), size);
      operations.flush(done);
    });
    EXPECT_TRUE(on_host == data && holds(job[2].bytes + 5, data)) << size;
  }
}

TEST_P(Proxies, APutsSourceIsFreeTheMomentThatItIsDone) {
  for (const size_t size : {size_t{4097}, kMostEagerBytes + 1, 3 * MiB}) {
    const Bytes data = noise(size, size);
    std::memcpy(job[0].bytes, data.data(), size);
    job[0].perform([&](Operations& operations, const Done& done) {
      operations.put(job.remote(1, 0), {job[0].proxy->locate(job[0].heap), size},
                     when_done([&, done] { std::memset(job[0].bytes, 0, size); }));
      operations.flush(done);
    });
    EXPECT_TRUE(holds(job[1].bytes, data)) << size;
  }
}

TEST_P(Proxies, ASignalFollowsItsDataAndAFenceOrdersLargePuts) {
  constexpr size_t kSize = 600 * KiB;
  const Bytes first = noise(kSize, 1);
  for (uint64_t round = 1; round <= 20; ++round) {
    const Bytes second = noise(kSize, 1 + round);
    job[0].perform([&](Operations& operations, const Done& done) {
      operations.put(job.remote(1, 64), {Location::on_host(first.data()), kSize}, done);
      operations.fence();
      operations.put(job.remote(1, 64), {Location::on_host(second.data()), kSize}, done);
      operations.atomic({AtomicOp::add, 8, 1}, job.remote(1, 0));
    });
    ASSERT_TRUE(eventually([&] { return load(job[1].word(0)) == round; }));
    ASSERT_TRUE(holds(job[1].bytes + 64, second)) << round;
  }
}

void expect_no_flag_before_its_data(ProxyJob& job) {
  // Each size goes by another of GDRCopy, the copy engine and the NIC.
  constexpr std::array kSizes{size_t{16}, size_t{4 * KiB}, size_t{20 * KiB}, size_t{100 * KiB}};
  enum Flag { kSet, kAdd, kFencedPut, kFencedLargePut, kFlags };
  constexpr size_t kRoom = 256 * KiB;
  const Bytes data = noise(kRoom / 2, 1);
  const std::vector<uint64_t> ones(kRoom / 32, 1);
  const auto data_at = [&](size_t round) { return round * kRoom + kRoom / 2; };
  const auto has_flag = [&](size_t round) { return load(job[1].word(round * kRoom / 8)) == 1; };
  const auto has_data = [&](size_t round) {
    return std::memcmp(job[1].bytes + data_at(round), data.data(), kSizes[round / kFlags]) == 0;
  };
  std::atomic<size_t> current = 0;
  job[1].writes->observer = [&] {
    EXPECT_TRUE(!has_flag(current) || has_data(current)) << "round " << current;
  };
  for (size_t round = 0; round < kSizes.size() * kFlags; ++round) {
    current = round;
    const RemoteAddress flag = job.remote(1, round * kRoom);
    job[0].perform([&](Operations& operations, const Done& done) {
      operations.put(job.remote(1, data_at(round)),
                     {Location::on_host(data.data()), kSizes[round / kFlags]});
      if (const size_t kind = round % kFlags; kind == kSet || kind == kAdd) {
        operations.atomic({kind == kSet ? AtomicOp::set : AtomicOp::add, 8, 1}, flag);
      } else {
        operations.fence();
        operations.put(flag,
                       {Location::on_host(ones.data()), kind == kFencedPut ? 8 : 8 * ones.size()});
      }
      operations.flush(done);
    });
    EXPECT_TRUE(has_flag(round) && has_data(round)) << "after the quiet of round " << round;
  }
  EXPECT_EQ(job[1].writes->across_paths, 0);
  job[1].proxy->halt();
}

TEST_P(Proxies, NoGpuSeesAFlagBeforeItsData) { expect_no_flag_before_its_data(job); }

TEST_P(Proxies, NorDoesOneThatHasNoRoomForAKernel) {
  job[1].kernel.has_room = false;
  expect_no_flag_before_its_data(job);
}

TEST_P(Proxies, EveryTicketIsDrawnOnceAlsoByTheOwner) {
  constexpr int kEach = 200;
  std::vector<uint64_t> tickets(3 * kEach);
  {
    std::vector<std::jthread> threads;
    threads.reserve(3);
    for (int pe = 0; pe < 3; ++pe) {
      threads.emplace_back([&, pe] {
        job[pe].perform([&](Operations& operations, const Done& done) {
          for (int i = 0; i < kEach; ++i) {
            operations.atomic({AtomicOp::add, 8, 1}, job.remote(1, 8), done,
                              &tickets[pe * kEach + i]);
            if (i % 3 == 0) operations.atomic({AtomicOp::add, 4, 2}, job.remote(1, 16), done);
          }
        });
      });
    }
  }
  std::ranges::sort(tickets);
  for (size_t i = 0; i < tickets.size(); ++i) ASSERT_EQ(tickets[i], i);
  EXPECT_EQ(job[1].word(1), 3 * kEach);
  EXPECT_EQ(job[1].word(2), 3 * 2 * divide_up(kEach, 3));
}

TEST_P(Proxies, AllMaySendLargePutsToEachOtherAtOnce) {
  const size_t size = large();
  for (int pe = 0; pe < 3; ++pe) std::memcpy(job[pe].bytes, noise(size, pe).data(), size);
  {
    std::vector<std::jthread> threads;
    threads.reserve(6);
    for (int pair = 0; pair < 6; ++pair) {
      threads.emplace_back([&, pe = pair / 2, step = 1 + pair % 2] {
        put_from_heap(job[pe], 0, job.remote((pe + step) % 3, step * size), size);
      });
    }
  }
  for (int pe = 0; pe < 3; ++pe) {
    EXPECT_TRUE(holds(job[pe].bytes + size, noise(size, (pe + 2) % 3)));
    EXPECT_TRUE(holds(job[pe].bytes + 2 * size, noise(size, (pe + 1) % 3)));
  }
}

TEST_P(Proxies, SmallPutsShareAMessageOrAWrite) {
  job[0].perform([&](Operations& operations, const Done& done) {
    for (uint64_t i = 0; i < 1000; ++i)
      operations.put(job.remote(1, 8 * i), Payload::copy_of(&i, 8));
    operations.flush(done);
  });
  EXPECT_EQ(job[1].word(999), 999);
  if (job[0].nic != nullptr) {
    EXPECT_EQ(job[0].nic->messages, 1);
  } else {
    EXPECT_LE(
        job[0].rails->count(MockNic::Opcode::write) + job[0].rails->count(MockNic::Opcode::send),
        2);
  }
}

TEST_P(Proxies, AMessageFollowsItsChannelsPutsAndAFlushLeavesOtherChannelsAlone) {
  const Bytes data = noise(100 * KiB, 1);
  Pending sent;
  job[0].proxy->submit(
      [&](Operations& operations) {
        operations.put(job.remote(1, 0), {Location::on_host(data.data()), data.size()},
                       sent.done());
        operations.send(1, {7, 9, {'a'}}, sent.done());
      },
      Proxy::FlushPolicy::now, "", Channel::collectives);
  std::optional<Message> message;
  ASSERT_TRUE(
      eventually([&] { return (message = job[1].proxy->mailbox().take(0, 7)).has_value(); }));
  EXPECT_TRUE(holds(job[1].bytes, data));
  EXPECT_EQ(message.value_or(Message{}).subject, 9);
  sent.wait({});

  std::atomic<bool>& is_stopped =
      job[2].nic != nullptr ? job[2].nic->is_stopped : job[2].rails->is_stopped;
  is_stopped = true;
  job[0].proxy->submit(
      [&](Operations& operations) {
        operations.atomic({AtomicOp::add, 8, 1}, job.remote(2, 0));
      },
      Proxy::FlushPolicy::now, "", Channel::collectives);
  const auto flushed = std::make_shared<std::atomic<bool>>(false);
  job[0].proxy->submit(
      [&](Operations& operations) { operations.flush(when_done([=] { *flushed = true; })); });
  EXPECT_TRUE(eventually([&] { return flushed->load(); }));
  is_stopped = false;
}

TEST(Paths, DirectTransfersCopyNothingAndRegisterOnce) {
  ProxyJob job(2, HeapPath::direct);
  for (int round = 0; round < 3; ++round) put_from_heap(job[0], 0, job.remote(1, 0), 2 * MiB);
  EXPECT_EQ(job[0].counts.copies + job[1].counts.copies, 0);
  // The heap has two regions.
  EXPECT_EQ(job[0].nic->registrations, 2);
  EXPECT_EQ(job[1].nic->registrations, 2);
  EXPECT_EQ(job[1].counts.nic_flushes, 6);
}

TEST(Paths, GpuMemoryThatTheNicRefusesIsStaged) {
  ProxyJob job(2, HeapPath::direct);
  job[1].nic->refuses_gpu_memory = true;
  job[1].proxy->deregister(job[1].heap);
  job[1].proxy->expose({job[1].heap, 4 * MiB});
  std::memcpy(job[0].bytes, noise(2 * MiB, 1).data(), 2 * MiB);
  put_from_heap(job[0], 0, job.remote(1, 0), 2 * MiB);
  EXPECT_TRUE(holds(job[1].bytes, noise(2 * MiB, 1)));
  EXPECT_EQ(job[0].counts.copies, 0);
  EXPECT_EQ(job[1].counts.copies, 2);
}

TEST(Paths, GpuMemoryIsStagedOnAConnectionWithNoRdma) {
  ProxyJob job(2, HeapPath::direct);
  char* const buffer = job[0].heap + 2 * ProxyJob::kHeapBytes - MiB;
  job[0].proxy->set_segment(Segment::heap, {job[0].heap, ProxyJob::kHeapBytes});
  EXPECT_FALSE(job[0].proxy->serves(1, buffer, MiB));
  job[0].proxy->register_buffer({buffer, MiB});
  EXPECT_TRUE(job[0].proxy->serves(1, buffer, MiB));

  job[0].nic->has_rdma = job[1].nic->has_rdma = false;
  EXPECT_FALSE(job[0].proxy->serves(1, buffer, MiB));
  std::memcpy(job[0].bytes, noise(MiB, 1).data(), MiB);
  put_from_heap(job[0], 0, job.remote(1, 0), MiB);
  EXPECT_TRUE(holds(job[1].bytes, noise(MiB, 1)));
  EXPECT_EQ(job[1].counts.nic_flushes, 0);
}

/// Calls `change`, which must enter the program's context, while that is busy, and shows that the
/// proxy of PE 1 serves a peer meanwhile.
void expect_service_during(ProxyJob& job, const std::function<void()>& change) {
  const int calls = ProgramContext::calls;
  ProgramContext::is_busy = true;
  const std::jthread caller(change);
  EXPECT_TRUE(eventually([&] { return ProgramContext::calls > calls; }));
  EXPECT_TRUE(job.shows_wait_in("a registration of memory"));
  const uint64_t before = job[1].word(0);
  job[0].proxy->submit([&](Operations& operations) {
    operations.put(job.remote(1, MiB), {job[0].proxy->locate(job[0].heap), MiB});
    operations.atomic({AtomicOp::add, 8, 1}, job.remote(1, 0));
  });
  EXPECT_TRUE(eventually([&] { return load(job[1].word(0)) == before + 1; }));
  ProgramContext::is_busy = false;
}

TEST(Registrations, ThatWaitForTheDriverDoNotHoldUpTheProxy) {
  for (const HeapPath path : {HeapPath::staged_with_gdrcopy, HeapPath::direct}) {
    ProxyJob job(2, path);
    const Extent growth{job[1].heap + ProxyJob::kHeapBytes, 2 * MiB};
    expect_service_during(job, [&] { job[1].proxy->expose(growth); });
    expect_service_during(job, [&] { job[1].proxy->deregister(growth.begin); });
  }
}

TEST(Registrations, ThatATransferStillUsesAreDroppedByTheCaller) {
  ProxyJob job(2, HeapPath::direct);
  job[1].nic->is_stopped = true;
  job[0].proxy->submit([&](Operations& operations) {
    operations.put(job.remote(1, 0), {job[0].proxy->locate(job[0].heap), MiB});
  });
  ASSERT_TRUE(eventually([&] { return job[0].nic->rendezvous_bytes == MiB; }));
  const int calls = ProgramContext::calls;
  std::jthread caller([&] { job[0].proxy->deregister(job[0].heap); });
  EXPECT_TRUE(eventually([&] { return job.shows_wait_in("a registration of memory"); }));
  EXPECT_EQ(ProgramContext::calls, calls);
  job[1].nic->is_stopped = false;
  caller.join();
  EXPECT_EQ(ProgramContext::calls, calls + 1);
}

/// The copies that a small put, a store and a get make at their target.
int copies_for_small_accesses() {
  ProxyJob job(2, HeapPath::staged_with_gdrcopy);
  const uint64_t five = 5;
  uint64_t seen = 0;
  job[0].perform([&](Operations& operations, const Done& done) {
    operations.put(job.remote(1, 6 * MiB), Payload::copy_of(&five, 8));
    operations.atomic({AtomicOp::set, 4, 7}, job.remote(1, 6 * MiB));
    operations.get(Location::on_host(&seen), job.remote(1, 6 * MiB), 8, done);
  });
  EXPECT_EQ(seen, 7);
  return job[1].counts.copies;
}

TEST(Paths, SmallAccessesUseGdrCopyWhileItHasRoom) {
  EXPECT_EQ(copies_for_small_accesses(), 0);
  ::setenv("MOCK_GDR", "no-room", 1);
  EXPECT_EQ(copies_for_small_accesses(), 3);
  ::setenv("MOCK_GDR", "no-driver", 1);
  EXPECT_THAT([] { GdrCopy{mock_gdrapi()}; },
              ::testing::ThrowsMessage<Error>(HasSubstr("/dev/gdrdrv")));
  ::unsetenv("MOCK_GDR");
}

TEST(RegistrationCache, DropsTheLeastRecentlyUsedAndWhatIsUnmapped) {
  std::array<char, 30> memory{};
  RegistrationCache<int> cache(20);
  int made = 0;
  const auto find = [&](int block) {
    return *cache.find({memory.data() + 10 * block, 10},
                       [&](Extent) { return std::make_shared<int>(++made); });
  };
  EXPECT_EQ((std::vector{find(0), find(1), find(0), find(2), find(0), find(1)}),
            (std::vector{1, 2, 1, 3, 1, 4}));
  cache.forget({memory.data(), 10});
  EXPECT_EQ((std::vector{find(1), find(0)}), (std::vector{4, 5}));
}

TEST(Losses, MatterOnlyIfThePeerIsNeeded) {
  ProxyJob job(3, HeapPath::host);
  job[2].proxy->halt();
  uint64_t never = 0;
  job[0].proxy->submit([&](Operations& operations) {
    operations.get(Location::on_host(&never), job.remote(2, 0), 8);
  });
  job[0].nic->cut(1);
  job[0].nic->cut(2);
  EXPECT_EQ(job.next_failure(), "lost the connection to PE 2: cut");
}

}  // namespace
}  // namespace oneside::testing
