// The one-sided transport over mock NICs. The Proxies tests run over it too.

#include "platform/error.hpp"
#include "proxy/proxy_job.hpp"

namespace oneside::testing {
namespace {

using namespace network;
using ::testing::HasSubstr;
using Opcode = network::Nic::Opcode;

/// Random operations on a few buffers of PE 1, with no more fences than Transport asks for, and
/// what each must then find.
class RandomProgram {
 public:
  RandomProgram(ProxyJob& job, unsigned seed) : job_(job), dice_(seed) {}

  void run() {
    for (char* const source = job_[0].bytes; const size_t at : {0, 1})
      std::ranges::copy(sources_[at], source + at * MiB);
    for (int round = 0; round < 40; ++round) {
      job_[0].perform([&](Operations& operations, const Done& done) {
        being_read_ = {};
        for (size_t count = 1 + dice_() % 12; count != 0; --count) step(operations, done);
      });
      for (const auto& [got, wanted] : reads_) ASSERT_TRUE(got == wanted) << "round " << round;
      reads_.clear();
      if (round % 8 != 7) continue;
      job_[0].proxy->quiet({});
      for (size_t i = 0; i < kBuffers; ++i)
        ASSERT_EQ(std::memcmp(job_[1].bytes + i * MiB, model_[i].data(), kMostBytes), 0) << round;
    }
  }

 private:
  static constexpr size_t kBuffers = 3;
  static constexpr size_t kMostBytes = 264 * KiB;

  void step(Operations& operations, const Done& done) {
    const size_t buffer = dice_() % kBuffers;
    const size_t bytes = std::array<size_t, 6>{8, 8, 100, 5000, 40 * KiB, kMostBytes}[dice_() % 6];
    const RemoteAddress remote = ProxyJob::remote(1, buffer * MiB);
    Bytes& model = model_[buffer];
    const size_t kind = dice_() % 5;
    if (kind == 0 || being_read_[buffer]) {
      being_read_[buffer] = true;
      auto& [got, wanted] = reads_.emplace_back(bytes, Bytes(&model[0], &model[0] + bytes));
      operations.get(Location::on_host(got.data()), remote, bytes, done);
      return;
    }
    if (kind <= 2) {
      if (written_[buffer]) {
        operations.fence();
        written_ = {};
      }
      const size_t which = dice_() % 2;
      const size_t at = dice_() % 512 * 8;
      operations.put(remote,
                     {dice_() % 2 == 0 ? Location::on_host(&sources_[which][at])
                                       : job_[0].proxy->locate(job_[0].heap + which * MiB + at),
                      bytes});
      std::memcpy(model.data(), &sources_[which][at], bytes);
    } else {
      using enum AtomicOp;
      const AtomicOp op = std::array{set, set, add, bit_xor, compare_swap}[dice_() % 5];
      // Adds may pass each other, which would show if their widths differed.
      const uint8_t width = op != add && dice_() % 4 == 0 ? 4 : 8;
      const Atomic atomic{op, width, dice_(), dice_()};
      const uint64_t before = apply(atomic, model.data());
      if (atomic.op == add || dice_() % 2 == 0) {
        operations.atomic(atomic, remote);
      } else {
        auto& [got, wanted] = reads_.emplace_back(8, 8);
        std::memcpy(wanted.data(), &before, 8);
        operations.atomic(atomic, remote, done, reinterpret_cast<uint64_t*>(got.data()));
      }
    }
    written_[buffer] = true;
  }

  ProxyJob& job_;
  std::mt19937 dice_;
  std::array<Bytes, 2> sources_{noise(kMostBytes + 4 * KiB, 1), noise(kMostBytes + 4 * KiB, 2)};
  std::vector<Bytes> model_{kBuffers, Bytes(kMostBytes)};
  std::array<bool, kBuffers> written_{};
  std::array<bool, kBuffers> being_read_{};
  std::deque<std::pair<Bytes, Bytes>> reads_;
};

class OneSidedPaths : public ::testing::TestWithParam<HeapPath> {
 protected:
  ProxyJob job{2, GetParam()};
};
INSTANTIATE_TEST_SUITE_P(, OneSidedPaths, ::testing::ValuesIn(kNicPaths), name_of);

TEST_P(OneSidedPaths, KeepTheOrderOfARandomProgram) { RandomProgram(job, test_seed()).run(); }

TEST_P(OneSidedPaths, CarryMessagesOfEverySizeInOrderBothWaysAtOnce) {
  constexpr std::array kSizes{size_t{0}, 32 * KiB, MiB, 33 * KiB, MiB, MiB, size_t{1}};
  const Bytes data = noise(MiB, 1);
  for (const int pe : {0, 1}) {
    job[pe].proxy->submit([&](Operations& operations) {
      for (const size_t size : kSizes)
        operations.send(1 - pe, {7, size, {data.data(), data.data() + size}}, nullptr);
    });
  }
  for (const int pe : {0, 1}) {
    for (const size_t size : kSizes) {
      std::optional<Message> got;
      ASSERT_TRUE(
          eventually([&] { return (got = job[pe].proxy->mailbox().take(1 - pe, 7)).has_value(); }));
      EXPECT_TRUE(got.value_or(Message{}).bytes == Bytes(data.data(), data.data() + size)) << size;
    }
  }
}

void put_and_quiet(ProxyJob& job, int pe, size_t offset, size_t bytes) {
  job[0].perform([&](Operations& operations, const Done& done) {
    operations.put(job.remote(pe, offset), {job[0].proxy->locate(job[0].heap), bytes});
    operations.flush(done);
  });
}

TEST(OneSidedWork, NeedsNothingOfTheTarget) {
  for (const HeapPath path : {HeapPath::nic_host, HeapPath::nic_unordered, HeapPath::nic_gpu}) {
    ProxyJob job(2, path);
    job[1].proxy->halt();
    std::array<uint64_t, 3> seen{};
    job[0].word(0) = 5;
    job[0].perform([&](Operations& operations, const Done& done) {
      operations.put(job.remote(1, 8), {job[0].proxy->locate(job[0].heap), MiB});
      operations.atomic({AtomicOp::set, 4, 6}, job.remote(1, 0));
      if (path == HeapPath::nic_host) {
        operations.atomic({AtomicOp::add, 8, 1}, job.remote(1, 0));
        operations.atomic({AtomicOp::compare_swap, 8, 6, 7}, job.remote(1, 0), done, &seen[2]);
      }
      operations.atomic({AtomicOp::fetch, 4}, job.remote(1, 0), done, &seen[0]);
      operations.get(Location::on_host(&seen[1]), job.remote(1, 8), 8);
      operations.flush(done);
    });
    EXPECT_THAT(seen, ::testing::ElementsAre(6, 5, path == HeapPath::nic_host ? 7 : 0));
    EXPECT_EQ(job[0].rails->count(Opcode::send), 0);
    EXPECT_EQ(job[0].counts.copies, 0);
  }
}

TEST(OneSidedWork, WaitsForNoTripOnAnOrderedNicAndDataForNoSignalOnOthers) {
  for (const HeapPath path : {HeapPath::nic_host, HeapPath::nic_unordered}) {
    ProxyJob job(2, path);
    job[1].rails->is_stopped = true;
    job[0].proxy->submit([&](Operations& operations) {
      for (uint64_t i = 1; i <= 10; ++i) {
        operations.put(job.remote(1, 64 * i), Payload::copy_of(&i, 8));
        operations.atomic({AtomicOp::set, 8, i}, job.remote(1, 0));
      }
      operations.atomic({AtomicOp::bit_or, 8, 16}, job.remote(1, 0));
    });
    const bool ordered = path == HeapPath::nic_host;
    EXPECT_EQ(job[0].rails->count(Opcode::write), ordered ? 20 : 10);
    EXPECT_EQ(job[0].rails->count(Opcode::send), ordered ? 1 : 0);
    EXPECT_EQ(job[0].rails->copied_at_once, ordered ? 21 : 10);
    job[1].rails->is_stopped = false;
    EXPECT_TRUE(eventually([&] { return load(job[1].word(0)) == 26; }));
  }
}

TEST(OneSidedWork, ThatASignalsMessageCanCarryCostsTheGpuNoFlushOrOneForMany) {
  for (const size_t bytes : {KiB, 16 * KiB}) {
    ProxyJob job(2, HeapPath::nic_gpu_flushed);
    const Bytes data = noise(bytes, 1);
    job[0].perform([&](Operations& operations, const Done& done) {
      for (size_t i = 1; i <= 20; ++i) {
        operations.put(job.remote(1, i * bytes), {Location::on_host(data.data()), bytes});
        operations.atomic({AtomicOp::add, 8, 1}, job.remote(1, 0));
      }
      operations.flush(done);
    });
    EXPECT_EQ(job[1].word(0), 20);
    EXPECT_EQ(std::memcmp(job[1].bytes + 20 * bytes, data.data(), bytes), 0);
    EXPECT_EQ(job[0].rails->count(Opcode::write), bytes == KiB ? 0 : 20);
    EXPECT_EQ(job[1].counts.nic_flushes, bytes == KiB ? 0 : 1);
  }
}

TEST(OneSidedWork, IsStripedOverTheRailsThatBothHave) {
  ProxyJob job(3, HeapPath::nic_rails);  // They have three, two and one.
  const auto& sent = job[0].rails->bytes_by_rail;
  put_and_quiet(job, 1, 0, MiB);
  put_and_quiet(job, 2, 0, 2 * MiB);
  EXPECT_THAT((std::array{sent[0] / KiB, sent[1] / KiB, sent[2] / KiB}),
              ::testing::ElementsAre(2560, 512, 0));
}

TEST(OneSidedMemory, ThatTheNicRefusesIsStagedOnAGpuAndAnErrorOnTheHost) {
  ProxyJob job(2, HeapPath::nic_gpu);
  const Bytes data = noise(MiB, 1);
  std::ranges::copy(data, job[0].bytes);
  job[1].rails->refuses_memory = true;
  job.expose(ProxyJob::kHeapBytes, 2 * MiB);
  put_and_quiet(job, 1, ProxyJob::kHeapBytes - 1000, MiB);
  EXPECT_EQ(std::memcmp(job[1].bytes + ProxyJob::kHeapBytes - 1000, data.data(), MiB), 0);
  EXPECT_EQ(job[0].rails->count(Opcode::write), 0);
  EXPECT_EQ(job[0].counts.copies, 0);

  ProxyJob on_host(2, HeapPath::nic_host);
  on_host[1].rails->refuses_memory = true;
  EXPECT_THAT([&] { on_host.expose(ProxyJob::kHeapBytes, 2 * MiB); },
              ::testing::ThrowsMessage<Error>("the mock NIC refuses it"));
}

TEST(OneSidedMemory, IsDroppedByTheCallerOnceUnusedAndThenOutOfReach) {
  ProxyJob job(2, HeapPath::nic_gpu);
  job[1].rails->is_stopped = true;
  job[0].proxy->submit([&](Operations& operations) {
    operations.put(job.remote(1, 0), {job[0].proxy->locate(job[0].heap), KiB});
  });
  ASSERT_TRUE(eventually([&] { return job[0].rails->count(Opcode::write) == 1; }));
  const int calls = ProgramContext::calls;
  std::jthread caller([&] { job[0].proxy->deregister(job[0].heap); });
  EXPECT_TRUE(eventually([&] { return job.shows_wait_in("a registration of memory"); }));
  EXPECT_EQ(ProgramContext::calls, calls);
  job[1].rails->is_stopped = false;
  caller.join();
  job[1].proxy->deregister(job[1].heap);

  for (const size_t offset : {size_t{8}, ProxyJob::kHeapBytes - 8}) {
    job[0].proxy->submit([&](Operations& operations) {
      operations.put(job.remote(1, offset), Payload::of(Bytes(16)));
    });
    EXPECT_THAT(job.next_failure(), HasSubstr("outside symmetric memory; check the index"));
  }
}

TEST(OneSidedPeer, ThatHasStoppedHoldsUpItsSendersButNoOtherPeer) {
  ProxyJob job(3, HeapPath::nic_host);
  const Bytes data = noise(8 * MiB, 1);
  job[1].rails->is_stopped = true;
  job[0].proxy->submit([&](Operations& operations) {
    operations.put(job.remote(1, 0), {Location::on_host(data.data()), data.size()});
  });
  Bytes got(MiB, 1);
  job[0].perform([&](Operations& operations, const Done& done) {
    operations.get(Location::on_host(got.data()), job.remote(2, 0), got.size(), done);
  });
  EXPECT_TRUE(got == Bytes(MiB));

  std::atomic<int> taken = 0;
  std::jthread caller([&] {
    for (; taken < 5000; ++taken) {
      job[0].proxy->submit(
          [&](Operations& operations) {
            operations.atomic({AtomicOp::add, 8, 1}, job.remote(1, 8 * MiB));
          },
          Proxy::FlushPolicy::now, "the add");
    }
  });
  EXPECT_TRUE(eventually([&] { return taken > 4000 && job.shows_wait_in("the add"); }));
  EXPECT_LE(taken, 4096);
  job[1].rails->is_stopped = false;
  caller.join();
  job[0].proxy->quiet({});
  EXPECT_EQ(job[1].word(MiB), 5000);
}

TEST(OneSidedPeer, ThatIsDeadIsReportedWhicheverWayNeededIt) {
  for (const AtomicOp op : {AtomicOp::set, AtomicOp::bit_or}) {
    ProxyJob job(2, HeapPath::nic_host);
    job[1].rails->is_dead = true;
    job[0].proxy->submit([&](Operations& operations) {
      operations.atomic({op, 8, 1}, job.remote(1, 0));
    });
    EXPECT_EQ(job.next_failure(), "lost the connection to PE 1: it is dead");
  }
}

}  // namespace
}  // namespace oneside::testing
