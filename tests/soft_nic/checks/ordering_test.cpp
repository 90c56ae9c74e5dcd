// Each test has a program that counts on an order, and looks for a run in which it is wrong.
#include <sys/prctl.h>

#include <thread>

#include "endpoint.hpp"

namespace soft_nic::checks {
namespace {

/// Runs with a new value each time, and says whether it saw the disorder.
using Trial = std::function<bool(uint64_t value)>;

bool happens(const Trial& trial) {
  ::prctl(PR_SET_TIMERSLACK, 1000);  // To look while the NIC pauses.
  uint64_t value = 1'000'000;
  return eventually([&] { return trial(++value); }, 60s);
}

bool never_happens(const Trial& trial) {
  for (uint64_t value = 1; value <= 100; ++value) {
    if (trial(value)) return false;
  }
  return true;
}

void complete(const Endpoint& end, int count) {
  for (int i = 0; i < count; ++i) ASSERT_EQ(end.completion().status, IBV_WC_SUCCESS);
}

/// Whether `flag` gets the value before `data` has it.
bool passes(volatile uint64_t& flag, volatile uint64_t& data, uint64_t value) {
  EXPECT_TRUE(eventually([&] { return flag == value; }));
  return data != value;
}

TEST(Ordering, AWritePassesAReadUnlessItIsFenced) {
  Pair pair;
  pair.connect();
  const auto trial = [&](unsigned flag) {
    return [&, flag](uint64_t value) {
      pair.a.word(0) = value;
      pair.b.word(0) = 0;
      pair.request(IBV_WR_RDMA_READ, 8, 0).post(pair.a);
      Request write = pair.request(IBV_WR_RDMA_WRITE, 0, 0);
      write.flags |= flag;
      write.post(pair.a);
      complete(pair.a, 2);
      return pair.a.word(8) == value;
    };
  };
  EXPECT_TRUE(never_happens(trial(0)));
  set("SEED", "1");
  EXPECT_TRUE(happens(trial(0)));
  EXPECT_TRUE(never_happens(trial(IBV_SEND_FENCE)));
}

TEST(Ordering, TheEndOfAWriteLandsFirst) {
  Pair pair;
  pair.connect();
  const auto trial = [&](uint64_t value) {
    for (const size_t offset : {0, 56}) pair.a.word(offset) = value;
    pair.request(IBV_WR_RDMA_WRITE, 0, 0, 64).post(pair.a);
    const bool passed = passes(pair.b.word(56), pair.b.word(0), value);
    complete(pair.a, 1);
    return passed;
  };
  EXPECT_TRUE(never_happens(trial));
  set("SEED", "1");
  EXPECT_TRUE(happens(trial));
}

TEST(Ordering, AWritePassesAnotherOnlyOnAnotherQueuePairOrIfRelaxed) {
  Pair pair;
  Endpoint& a = pair.a;
  Endpoint& b = pair.b;
  const auto other_qps = std::pair(pair.connect().a.qp, b.qp);
  a.qp = a.add_qp(a.pd.get());
  b.qp = b.add_qp(b.pd.get());
  Endpoint other = pair.connect().a;
  other.qp = other_qps.first;
  const auto relaxed = b.add_region(64, kAllAccess | IBV_ACCESS_RELAXED_ORDERING);
  const auto trial = [&](const Endpoint& second, uint32_t key, ibv_wr_opcode opcode) {
    return [&, key, opcode](uint64_t value) {
      a.word(0) = value;
      b.word(8) = 0;
      Request data = pair.request(IBV_WR_RDMA_WRITE, 0, 0);
      Request flag = pair.request(opcode, opcode == IBV_WR_RDMA_WRITE ? 0 : 8, 8);
      data.key = flag.key = key;
      flag.compare_add = value;
      data.post(a);
      flag.post(second);
      const bool passed = passes(b.word(8), b.word(0), value);
      complete(a, 2);
      return passed;
    };
  };
  set("SEED", "1");
  EXPECT_TRUE(never_happens(trial(a, b.mr->rkey, IBV_WR_RDMA_WRITE)));
  EXPECT_TRUE(never_happens(trial(a, relaxed->rkey, IBV_WR_ATOMIC_FETCH_AND_ADD)));
  EXPECT_TRUE(happens(trial(a, relaxed->rkey, IBV_WR_RDMA_WRITE)));
  EXPECT_TRUE(happens(trial(other, b.mr->rkey, IBV_WR_RDMA_WRITE)));
  EXPECT_TRUE(happens(trial(other, b.mr->rkey, IBV_WR_ATOMIC_FETCH_AND_ADD)));
}

TEST(Ordering, ASourceIsReadLateUnlessItIsInline) {
  Pair pair;
  pair.connect();
  const auto trial = [&](unsigned flag) {
    return [&, flag](uint64_t value) {
      pair.a.word(0) = value;
      Request write = pair.request(IBV_WR_RDMA_WRITE, 0, 0);
      write.flags |= flag;
      write.post(pair.a);
      std::this_thread::sleep_for(200us);
      pair.a.word(0) = 0;
      complete(pair.a, 1);
      return pair.b.word(0) != value;
    };
  };
  set("SEED", "1");
  EXPECT_TRUE(happens(trial(0)));
  EXPECT_TRUE(never_happens(trial(IBV_SEND_INLINE)));
}

TEST(Ordering, CompletionsComeLateAndDatagramsInAnyOrder) {
  Pair pair;
  pair.connect();
  Pair ud({"ibp0", IBV_QPT_UD}, {"ibp1", IBV_QPT_UD});
  ibv_ah_attr address = ud.connect().b.address();
  const auto to_b = own(ibv_create_ah(ud.a.pd.get(), &address), ibv_destroy_ah);
  set("SEED", "1");
  EXPECT_TRUE(happens([&](uint64_t value) {
    pair.a.word(0) = value;
    pair.request(IBV_WR_RDMA_WRITE, 0, 0).post(pair.a);
    EXPECT_TRUE(eventually([&] { return pair.b.word(0) == value; }));
    std::this_thread::sleep_for(200us);
    ibv_wc done{};
    return ibv_poll_cq(pair.a.cq.get(), 1, &done) == 0;
  }));
  EXPECT_TRUE(happens([&](uint64_t) {
    for (const uint32_t length : {1, 2}) {
      ud.b.receive(ud.b.segment(0, 64));
      Request send{IBV_WR_SEND, {ud.a.segment(0, length)}, ud.b.qp->qp_num, kQKey};
      send.destination = to_b.get();
      send.post(ud.a);
    }
    complete(ud.a, 2);
    const uint32_t first = ud.b.completion().byte_len;
    return first > ud.b.completion().byte_len;
  }));
}

TEST(Ordering, AtomicsLoseTheProcessorsUpdatesUnlessTheyAreCoherent) {
  Pair pair;
  pair.connect();
  const auto trial = [&](uint64_t) {
    pair.b.word(0) = 0;
    uint64_t expected = 8;
    for (int i = 0; i < 8; ++i) pair.request(IBV_WR_ATOMIC_FETCH_AND_ADD, 0, 0).post(pair.a);
    int done = 0;
    EXPECT_TRUE(eventually([&] {
      __atomic_fetch_add(&pair.b.word(0), 1, __ATOMIC_RELAXED);
      ++expected;
      ibv_wc completion{};
      return (done += ibv_poll_cq(pair.a.cq.get(), 1, &completion)) == 8;
    }));
    return pair.b.word(0) != expected;
  };
  set("SEED", "1");
  EXPECT_TRUE(happens(trial));
  set("ATOMICS", "pci");
  EXPECT_TRUE(never_happens(trial));
}

}  // namespace
}  // namespace soft_nic::checks
