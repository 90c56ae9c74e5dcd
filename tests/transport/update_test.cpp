// How a GPU's small writes and atomics from other islands are applied, by a mock of its kernel and,
// where that has no room, by the proxy.

#include <random>

#include "proxy/proxy_job.hpp"

namespace oneside::testing {
namespace {

using namespace network;

enum class Room { always, never, now_and_then };
constexpr std::array kRoomNames{"room", "no_room", "room_now_and_then"};

class Updates : public ::testing::TestWithParam<Room> {
 protected:
  Updates() { owner.kernel.has_room = GetParam() == Room::always; }

  void begin_round(int round) {
    if (GetParam() == Room::now_and_then) owner.kernel.has_room = round % 4 >= 2;
  }

  ProxyJob job{2, HeapPath::staged};
  ProxyJob::Pe& owner = job[1];
};
INSTANTIATE_TEST_SUITE_P(, Updates,
                         ::testing::Values(Room::always, Room::never, Room::now_and_then),
                         [](const auto& test) { return kRoomNames[static_cast<int>(test.param)]; });

TEST_P(Updates, AreAtomicWithTheIslandsOwn) {
  std::atomic<bool> is_over = false;
  uint64_t near_adds = 0;
  std::jthread near([&] {
    AtomicGate& gate = *behind(MockUpdateKernel::gate_of(owner.heap));
    for (; !is_over; ++near_adds, std::this_thread::yield()) {
      gate.enter();
      if (near_adds % 3 == 0) std::this_thread::yield();
      gate.leave_after(apply({AtomicOp::add, 8, 1}, owner.bytes));
    }
  });
  constexpr int kRounds = 100;
  for (int round = 0; round < kRounds; ++round) {
    begin_round(round);
    job[0].perform([&](Operations& operations, const Done& done) {
      operations.atomic({AtomicOp::add, 8, uint64_t{1} << 32}, job.remote(1, 0), done);
    });
  }
  is_over = true;
  near.join();
  EXPECT_EQ(load(owner.word(0)), (uint64_t{kRounds} << 32) + near_adds);
  if (GetParam() == Room::now_and_then) return;
  EXPECT_EQ(owner.kernel.batches == 0, GetParam() == Room::never);
  EXPECT_EQ(owner.counts.copies == 0, GetParam() == Room::always);
}

TEST_P(Updates, KeepTheirOrderOnAWordAndAcrossFences) {
  constexpr size_t kWords = 40;
  constexpr std::array kOps{AtomicOp::fetch,   AtomicOp::set,         AtomicOp::swap,
                            AtomicOp::bit_and, AtomicOp::bit_or,      AtomicOp::bit_xor,
                            AtomicOp::add,     AtomicOp::compare_swap};
  std::mt19937_64 random(17);
  std::array<uint64_t, kWords> model{};
  for (int round = 0; round < 8; ++round) {
    begin_round(round);
    std::vector<uint64_t> wanted(700);
    std::vector<uint64_t> results(wanted.size());
    job[0].perform([&](Operations& operations, const Done& done) {
      for (size_t i = 0; i < wanted.size(); ++i) {
        const size_t at = random() % (8 * kWords - 24);
        if (i % 50 == 0) {
          const Bytes bytes = noise(1 + random() % 24, i);
          std::ranges::copy(bytes, reinterpret_cast<char*>(model.data()) + at);
          operations.fence();
          operations.put(job.remote(1, at), Payload::of(bytes));
          continue;
        }
        const auto width = static_cast<uint8_t>(at / 8 % 2 == 0 ? 8 : 4);
        const size_t word = at - at % width;
        const Atomic atomic{kOps[random() % kOps.size()], width, random(), model[at / 8]};
        const uint64_t before = apply(atomic, reinterpret_cast<char*>(model.data()) + word);
        const bool fetches = atomic.op != AtomicOp::add && atomic.op != AtomicOp::set;
        wanted[i] = fetches ? before : 0;
        operations.atomic(atomic, job.remote(1, word), fetches ? done : nullptr,
                          fetches ? &results[i] : nullptr);
      }
      operations.flush(done);
    });
    ASSERT_EQ(results, wanted) << round;
    ASSERT_EQ(std::memcmp(owner.bytes, model.data(), sizeof model), 0) << round;
  }
}

TEST(ScatteredUpdates, TakeAFewBatchesAndNoCopy) {
  ProxyJob job(2, HeapPath::staged);
  constexpr uint64_t kCount = 3000;
  job[0].perform([&](Operations& operations, const Done& done) {
    for (uint64_t i = 1; i <= kCount; ++i) {
      operations.put(job.remote(1, 64 * i), Payload::copy_of(&i, sizeof i));
      operations.atomic({AtomicOp::add, 8, 1}, job.remote(1, 0));
    }
    operations.flush(done);
  });
  for (uint64_t i = 1; i <= kCount; ++i) ASSERT_EQ(job[1].word(8 * i), i);
  EXPECT_EQ(job[1].word(0), kCount);
  EXPECT_LE(job[1].kernel.batches, 8);
  EXPECT_EQ(job[1].counts.copies, 0);
}

TEST(RunsOfUpdates, MergeIntoOneOperation) {
  ProxyJob job(2, HeapPath::host);
  constexpr uint64_t kCount = 4000;  // With a header each, they would fill six messages.
  job[0].perform([&](Operations& operations, const Done& done) {
    for (uint64_t i = 1; i <= kCount; ++i)
      operations.put(job.remote(1, 8 * i), Payload::copy_of(&i, sizeof i));
    for (uint64_t i = 1; i <= kCount; ++i)
      operations.atomic({AtomicOp::add, 8, i}, job.remote(1, 0));
    operations.flush(done);
  });
  for (uint64_t i = 1; i <= kCount; ++i) ASSERT_EQ(job[1].word(i), i);
  EXPECT_EQ(job[1].word(0), kCount * (kCount + 1) / 2);
  EXPECT_EQ(job[0].nic->messages, 1);
}

}  // namespace
}  // namespace oneside::testing
