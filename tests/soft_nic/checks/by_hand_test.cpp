// Queues that the program writes and polls itself, as a kernel does.
#include <thread>

#include "endpoint.hpp"

namespace soft_nic::checks {
namespace {

using Words = std::vector<uint32_t>;

Words wide(std::initializer_list<uint64_t> values) {
  Words words;
  for (const uint64_t value : values)
    words.insert(words.end(), {uint32_t(value >> 32), uint32_t(value)});
  return words;
}

/// A queue pair that is connected to itself, in a thread domain and in the program's own memory.
struct Hand {
  explicit Hand(ibv_qp_state state = IBV_QPS_RTS, bool signals_all = false)
      : end({.signals_all = signals_all}) {
    ibv_td_init_attr no_options{};
    thread_domain = own(ibv_alloc_td(end.context.get(), &no_options), ibv_dealloc_td);
    ibv_parent_domain_init_attr parent{
        end.pd.get(),
        thread_domain.get(),
        IBV_PARENT_DOMAIN_INIT_ATTR_ALLOCATORS,
        [](ibv_pd*, void*, size_t bytes, size_t alignment, uint64_t) {
          return std::memset(std::aligned_alloc(alignment, bytes), 0, bytes);
        },
        [](ibv_pd*, void*, void* memory, uint64_t) { std::free(memory); },
        nullptr};
    domain = own(ibv_alloc_parent_domain(end.context.get(), &parent), ibv_dealloc_pd);
    ibv_cq_init_attr_ex completions{};
    completions.cqe = 63;
    completions.comp_mask = IBV_CQ_INIT_ATTR_MASK_PD;
    completions.parent_domain = domain.get();
    end.qp.reset();
    end.cq =
        own(ibv_cq_ex_to_cq(ibv_create_cq_ex(end.context.get(), &completions)), ibv_destroy_cq);
    end.qp = end.add_qp(domain.get());
    end.start(end.path(), state);
    mlx5dv_obj objects{};
    objects.qp = {end.qp.get(), &qp};
    objects.cq = {end.cq.get(), &cq};
    EXPECT_EQ(mlx5dv_init_obj(&objects, MLX5DV_OBJ_QP | MLX5DV_OBJ_CQ), 0);
  }
  Hand(const Hand&) = delete;
  Hand& operator=(const Hand&) = delete;
  ~Hand() {
    end.qp.reset();
    end.cq.reset();
  }

  /// From the word at 8 to that at 0.
  Words request(uint32_t opcode, const Words& operands = {}, uint32_t bytes = 8) const {
    Words words{(opcode & 0xff0000ff) | uint32_t{next} << 8, 0, MLX5_WQE_CTRL_CQ_UPDATE, 0};
    for (const Words& part : {wide({end.at(0), uint64_t{end.mr->rkey} << 32}), operands,
                              wide({uint64_t{bytes} << 32 | end.mr->lkey, end.at(8)})}) {
      words.insert(words.end(), part.begin(), part.end());
    }
    words[1] = end.qp->qp_num << 8 | words.size() / 4;
    return words;
  }
  void put(const Words& words) {
    for (size_t i = 0; i < words.size(); ++i) {
      static_cast<uint32_t*>(qp.sq.buf)[(next * 16 + i) % (qp.sq.wqe_cnt * 16)] = htobe32(words[i]);
    }
    next += (words.size() + 15) / 16;
  }
  void record(uint16_t index) const {
    __atomic_store_n(qp.dbrec + MLX5_SND_DBR, htobe32(index), __ATOMIC_RELEASE);
  }
  void ring(uint16_t index, uint32_t other_qp = 0) const {
    const uint64_t value = uint64_t{index} << 40 | (end.qp->qp_num + other_qp) << 8;
    __atomic_store_n(static_cast<uint64_t*>(qp.bf.reg), htobe64(value), __ATOMIC_RELEASE);
  }
  void post(const Words& words) {
    put(words);
    record(next);
    ring(next);
  }

  /// The syndrome of the next completion, 0 for success, or -1 if none comes.
  int poll(std::chrono::milliseconds limit = 20s) {
    auto* const entry = static_cast<mlx5_cqe64*>(cq.buf) + consumed % cq.cqe_cnt;
    const auto ready = [&] {
      const uint8_t last_byte = __atomic_load_n(&entry->op_own, __ATOMIC_ACQUIRE);
      return last_byte >> 4 != MLX5_CQE_INVALID && last_byte % 2 == consumed / cq.cqe_cnt % 2;
    };
    if (!eventually(ready, limit)) return -1;
    last = *entry;
    cq.dbrec[0] = htobe32(++consumed);
    if (last.op_own >> 4 == MLX5_CQE_REQ) return 0;
    return reinterpret_cast<uint8_t*>(&last)[offsetof(mlx5_err_cqe, syndrome)];
  }

  Endpoint end;
  std::shared_ptr<ibv_td> thread_domain;
  std::shared_ptr<ibv_pd> domain;
  mlx5dv_qp qp{};
  mlx5dv_cq cq{};
  uint16_t next = 0;
  uint32_t consumed = 0;
  mlx5_cqe64 last{};
};

constexpr uint32_t kPut = MLX5_OPCODE_RDMA_WRITE;
constexpr uint32_t kAdd32 = 8 << 24 | MLX5_OPCODE_ATOMIC_MASKED_FA;
constexpr uint32_t kAdd64 = 9 << 24 | MLX5_OPCODE_ATOMIC_MASKED_FA;
constexpr uint32_t kSwap32 = 8 << 24 | MLX5_OPCODE_ATOMIC_MASKED_CS;
constexpr uint32_t kSwap64 = 9 << 24 | MLX5_OPCODE_ATOMIC_MASKED_CS;

TEST(ByHand, MaskedAtomicsKeepToTheirFields) {
  constexpr uint64_t kOld = 0x11223344'ffff00ff;
  const std::tuple<uint32_t, Words, uint64_t> cases[] = {
      {kAdd32, {0x00010001, 0, 0, 0}, 0x11223344'00000100},
      {kAdd32, {0x00010001, 0x00800080, 0, 0}, 0x11223344'ff000000},
      {kAdd64, wide({0x00010001, 0}), 0x11223345'00000100},
      {kAdd64, wide({0x01000000'0000ffff, ~0UL}), 0x10223344'ffffff00},
      {kSwap32, {0xabcdabcd, 0x123400ff, 0x0000ff00, 0x0000ffff}, 0x11223344'ffffabff},
      {kSwap32, {0xabcdabcd, 0x123400ff, ~0U, ~0U}, kOld},
      {kSwap64, wide({7, 0, ~0UL, 0}), 7},
      {kSwap64, wide({~0UL, kOld, 0xfUL << 60, ~0UL}), 0xf1223344'ffff00ff},
      {kSwap64, wide({7, kOld ^ 1UL << 63, ~0UL, ~0UL}), kOld}};
  Hand hand;
  for (const char* atomics : {"hca", "glob"}) {
    set("ATOMICS", atomics);
    for (const auto& [opcode, operands, expected] : cases) {
      const uint32_t width = opcode >> 24 == 8 ? 4 : 8;
      hand.end.word(0) = kOld;
      hand.end.word(8) = 0;
      hand.post(hand.request(opcode, operands, width));
      ASSERT_EQ(hand.poll(), 0);
      EXPECT_EQ(hand.end.word(0), expected);
      EXPECT_EQ(hand.end.word(8), width == 4 ? htobe32(uint32_t(kOld)) : kOld);
    }
  }
}

TEST(ByHand, NothingRunsUntilItIsRung) {
  Hand hand;
  hand.end.word(8) = 5;
  hand.put(hand.request(MLX5_OPCODE_NOP));
  hand.put(hand.request(kPut));
  hand.record(2);
  EXPECT_EQ(hand.poll(20ms), -1);
  hand.ring(0);
  EXPECT_EQ(hand.poll(), 0);
  EXPECT_EQ(hand.poll(20ms), -1);
  EXPECT_EQ(hand.end.word(0), 0);
  hand.ring(1);
  EXPECT_EQ(hand.poll(), 0);
  EXPECT_EQ(hand.end.word(0), 5);
  EXPECT_EQ(be16toh(hand.last.wqe_counter), 1);
  EXPECT_EQ(be32toh(hand.last.sop_drop_qpn), kPut << 24 | hand.end.qp->qp_num);
}

TEST(ByHand, AShortResponseGoesInTheCompletionIfAllAreSignalled) {
  Hand hand(IBV_QPS_RTS, true);
  hand.end.word(0) = 5;
  hand.post(hand.request(MLX5_OPCODE_RDMA_READ));
  ASSERT_EQ(hand.poll(), 0);
  EXPECT_EQ(hand.end.word(8), 0);
  EXPECT_NE(hand.last.op_own & MLX5_INLINE_SCATTER_32, 0);
  EXPECT_EQ(std::memcmp(&hand.last, hand.end.bytes(), 8), 0);
}

void post_changed(Hand& hand, size_t word, uint32_t added) {
  Words words = hand.request(kPut);
  words[word] += added;
  hand.post(words);
}

TEST(ByHand, BreakingARuleOfTheQueueIsAnError) {
  constexpr int kOperation = MLX5_CQE_SYNDROME_LOCAL_QP_OP_ERR;
  constexpr int kLength = MLX5_CQE_SYNDROME_LOCAL_LENGTH_ERR;
  // Each follows two good requests.
  // clang-format off
  const std::tuple<const char*, int, void (*)(Hand&)> cases[] = {
      {"index", kOperation, [](Hand& h) { post_changed(h, 0, 1 << 8); }},
      {"opcode", kOperation, [](Hand& h) { post_changed(h, 0, 0x70); }},
      {"queue pair", kOperation, [](Hand& h) { post_changed(h, 1, 1 << 8); }},
      {"no segments", kOperation, [](Hand& h) { post_changed(h, 1, -3); }},
      {"too few segments", kOperation, [](Hand& h) { post_changed(h, 1, -2); }},
      {"beyond the record", kOperation, [](Hand& h) { post_changed(h, 1, 2); }},
      {"inline overflow", kOperation, [](Hand& h) { post_changed(h, 8, MLX5_INLINE_SEG + 5); }},
      {"zero means 2 GiB", kLength, [](Hand& h) { post_changed(h, 8, -8); }},
      {"opmod", kOperation, [](Hand& h) { h.post(h.request(MLX5_OPCODE_ATOMIC_MASKED_FA, Words(4))); }},
      {"result's width", kLength, [](Hand& h) { h.post(h.request(kAdd32, Words(4))); }},
      {"slot not written", kOperation, [](Hand& h) { h.record(3); h.ring(2); }},
      {"doorbell before record", kOperation, [](Hand& h) { h.ring(3); }},
      {"doorbell backwards", kOperation, [](Hand& h) { h.ring(1); }},
      {"record backwards", kOperation, [](Hand& h) { h.record(1); h.ring(1); }},
      {"another's doorbell", kOperation, [](Hand& h) { h.ring(2, 1); }},
      {"overrun", kOperation, [](Hand& h) { h.put(h.request(kPut)); h.record(3 + h.qp.sq.wqe_cnt); h.ring(2); }}};
  // clang-format on
  for (const auto& [what, syndrome, commit] : cases) {
    SCOPED_TRACE(what);
    Hand hand;
    for (int i = 0; i < 2; ++i) {
      hand.post(hand.request(kPut));
      ASSERT_EQ(hand.poll(), 0);
    }
    hand.end.word(8) = 5;
    commit(hand);
    EXPECT_EQ(hand.poll(), syndrome);
    EXPECT_EQ(hand.end.state(), IBV_QPS_ERR);
    EXPECT_EQ(hand.end.word(0), 0);
  }
  Hand early(IBV_QPS_RTR);
  early.post(early.request(kPut));
  EXPECT_EQ(early.poll(), kOperation);
}

TEST(ByHand, DrainsFullQueuesOfWritesAcrossTheWrapAndStillRunsTheRest) {
  Hand hand;
  hand.end.word(8) = 5;
  set("DRAIN", "1");
  const uint32_t slots = hand.qp.sq.wqe_cnt;
  const auto post_writes = [&](uint32_t count) {
    Words words = hand.request(kPut);
    for (uint32_t left = count; left-- > 0;) {
      words[0] = uint32_t{hand.next} << 8 | kPut;
      words[2] = left == 0 ? MLX5_WQE_CTRL_CQ_UPDATE : 0;
      hand.put(words);
    }
    hand.record(hand.next);
    hand.ring(hand.next);
    return hand.poll() == 0 && be16toh(hand.last.wqe_counter) == uint16_t(hand.next - 1);
  };
  for (uint32_t posted = 0; posted < 2 * 65536 - slots; posted += slots)
    ASSERT_TRUE(post_writes(slots));
  ASSERT_TRUE(post_writes(slots - 1));
  EXPECT_EQ(hand.end.word(0), 0);
  hand.post(hand.request(kSwap64, wide({7, 0, ~0UL, ~0UL})));  // In slots 65,535 and 0.
  EXPECT_EQ(hand.poll(), 0);
  EXPECT_EQ(hand.end.word(0), 7);
  set("DRAIN", "0");
  hand.end.word(8) = 5;
  ASSERT_TRUE(post_writes(slots));
  EXPECT_EQ(hand.end.word(0), 5);
  set("DRAIN", "1");
  post_changed(hand, 0, 1 << 8);
  EXPECT_EQ(hand.poll(), MLX5_CQE_SYNDROME_LOCAL_QP_OP_ERR);
}

}  // namespace
}  // namespace soft_nic::checks
