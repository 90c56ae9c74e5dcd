// What a wrong program gets through libibverbs.
#include <sys/mman.h>
#include <sys/resource.h>

#include "endpoint.hpp"

namespace soft_nic::checks {
namespace {

/// One request between two endpoints, before anything is spoilt.
struct Attempt : Pair {
  Attempt(const std::string& kind, ibv_wr_opcode opcode)
      : Pair({kind + "0"}, {kind + "1"}), sent(request(opcode, 0, 8)) {}

  uint32_t region(const Endpoint& end, size_t bytes, unsigned access) {
    return regions.emplace_back(end.add_region(bytes, access))->rkey;
  }
  uint32_t foreign_region(const Endpoint& end) {
    domain = own(ibv_alloc_pd(end.context.get()), ibv_dealloc_pd);
    ibv_mr* const made = ibv_reg_mr_iova2(domain.get(), end.bytes(), 64, end.at(0), kAllAccess);
    return regions.emplace_back(own(made, ibv_dereg_mr))->rkey;
  }

  Request sent;
  ibv_qp_attr to_b = b.path(), to_a = a.path();
  ibv_qp_state state_of_b = IBV_QPS_RTS;
  std::shared_ptr<ibv_pd> domain;
  std::vector<std::shared_ptr<ibv_mr>> regions;
};

struct Mistake {
  const char* what;
  ibv_wr_opcode opcode;
  ibv_wc_status status;
  void (*make)(Attempt&);
  const char* kind = "ibp";
};

constexpr auto kWrite = IBV_WR_RDMA_WRITE;
constexpr auto kRead = IBV_WR_RDMA_READ;
constexpr auto kAdd = IBV_WR_ATOMIC_FETCH_AND_ADD;
constexpr auto kLocal = IBV_WC_LOC_PROT_ERR;
constexpr auto kDenied = IBV_WC_REM_ACCESS_ERR;
constexpr auto kInvalid = IBV_WC_REM_INV_REQ_ERR;
constexpr auto kSilent = IBV_WC_RETRY_EXC_ERR;

// clang-format off
const Mistake kMistakes[] = {
    {"unknown lkey", kWrite, kLocal, [](Attempt& t) { ++t.sent.local[0].lkey; }},
    {"local bounds", kWrite, kLocal, [](Attempt& t) { t.sent.local[0].lkey = t.region(t.a, 7, 0); }},
    {"local domain", kWrite, kLocal, [](Attempt& t) { t.sent.local[0].lkey = t.foreign_region(t.a); }},
    {"read-only destination", kRead, kLocal, [](Attempt& t) { t.sent.local[0].lkey = t.region(t.a, 8, 0); }},
    {"too long", kWrite, IBV_WC_LOC_LEN_ERR, [](Attempt& t) { t.sent.local[0].length = (1 << 30) + 1; }},
    {"stale rkey", kWrite, kDenied, [](Attempt& t) { t.b.mr = t.b.add_region(64, kAllAccess); }},
    {"past the end", kWrite, kDenied, [](Attempt& t) { t.sent.key = t.region(t.b, 15, kAllAccess); }},
    {"before the start", kRead, kDenied, [](Attempt& t) { t.sent.address = t.b.at(0) - 1; }},
    {"remote domain", kWrite, kDenied, [](Attempt& t) { t.sent.key = t.foreign_region(t.b); }},
    {"region without write", kWrite, kDenied, [](Attempt& t) { t.sent.key = t.region(t.b, 64, kAllAccess ^ IBV_ACCESS_REMOTE_WRITE); }},
    {"region without read", kRead, kDenied, [](Attempt& t) { t.sent.key = t.region(t.b, 64, kAllAccess ^ IBV_ACCESS_REMOTE_READ); }},
    {"region without atomics", kAdd, kDenied, [](Attempt& t) { t.sent.key = t.region(t.b, 64, kAllAccess ^ IBV_ACCESS_REMOTE_ATOMIC); }},
    {"queue pair without write", kWrite, kInvalid, [](Attempt& t) { t.to_a.qp_access_flags ^= IBV_ACCESS_REMOTE_WRITE; }},
    {"no room for reads", kRead, kInvalid, [](Attempt& t) { t.to_a.max_dest_rd_atomic = 0; }},
    {"misaligned atomic", kAdd, kInvalid, [](Attempt& t) { t.sent.address += 4; }},
    {"MTUs differ", kWrite, kInvalid, [](Attempt& t) { t.to_a.path_mtu = IBV_MTU_256; t.sent.local[0].length = 257; }},
    {"no receive", IBV_WR_SEND, IBV_WC_RNR_RETRY_EXC_ERR, [](Attempt& t) { t.to_b.rnr_retry = 6; }},
    {"wrong LID", kWrite, kSilent, [](Attempt& t) { t.to_b.ah_attr.dlid = t.to_a.ah_attr.dlid; }},
    {"wrong queue pair", kWrite, kSilent, [](Attempt& t) { ++t.to_b.dest_qp_num; }},
    {"no such process", kWrite, kSilent, [](Attempt& t) { t.to_b.dest_qp_num = 0xfffff0; }},
    {"wrong PSN", kWrite, kSilent, [](Attempt& t) { ++t.to_b.sq_psn; }},
    {"no way back", kWrite, kSilent, [](Attempt& t) { ++t.to_a.dest_qp_num; }},
    {"peer not ready", kWrite, kSilent, [](Attempt& t) { t.state_of_b = IBV_QPS_INIT; }},
    {"port down", kWrite, kSilent, [](Attempt& t) { const Endpoint down({"down0"}); t.to_b.ah_attr = down.address(); }},
    {"link-local GID", kWrite, kSilent, [](Attempt& t) { t.to_b.ah_attr.grh.sgid_index = 1; }, "roce"},
    {"RoCE v1", kWrite, kSilent, [](Attempt& t) { t.to_a.ah_attr.grh.sgid_index = kRoutableGid - 1; }, "roce"},
    {"MTU above the port's", kWrite, kSilent, [](Attempt& t) { t.to_a.path_mtu = t.to_b.path_mtu = IBV_MTU_4096; }, "roce"},
    {"injected", kWrite, IBV_WC_REM_OP_ERR, [](Attempt&) { set("FAIL", "remote_operation:1"); }},
    {"cut off", kWrite, kSilent, [](Attempt&) { set("DEAD", "0"); }},
};
// clang-format on

TEST(Strictness, ABadRequestFailsAndFlushesThoseAfterIt) {
  for (const Mistake& mistake : kMistakes) {
    SCOPED_TRACE(mistake.what);
    Attempt attempt(mistake.kind, mistake.opcode);
    const Endpoint& a = attempt.a;
    const Endpoint& b = attempt.b;
    mistake.make(attempt);
    a.start(attempt.to_b);
    b.start(attempt.to_a, attempt.state_of_b);
    a.word(0) = 1;
    a.receive(a.segment(0, 8));
    attempt.sent.flags = 0;
    attempt.sent.post(a);
    Request next = attempt.request(kWrite, 0, 8);
    next.flags = IBV_SEND_FENCE;
    next.post(a);
    EXPECT_EQ(a.completion().status, mistake.status);
    for (int i = 0; i < 2; ++i) EXPECT_EQ(a.completion().status, IBV_WC_WR_FLUSH_ERR);
    EXPECT_EQ(a.state(), IBV_QPS_ERR);
    EXPECT_EQ(std::tuple(+a.word(0), +b.word(8)), std::tuple(1U, 0U));
    const bool both_fail = mistake.status == kDenied || mistake.status == kInvalid;
    EXPECT_EQ(b.state() == IBV_QPS_ERR, both_fail);
    if (!both_fail) continue;
    EXPECT_EQ(b.event(),
              mistake.status == kDenied ? IBV_EVENT_QP_ACCESS_ERR : IBV_EVENT_QP_REQ_ERR);
  }
}

TEST(Strictness, ABadReceiveFailsBothEndsWhichWorkAgainAfterAReset) {
  Pair pair;
  const auto& [a, b] = pair;
  ibv_sge unregistered = b.segment(0, 64);
  ++unregistered.lkey;
  const std::tuple<ibv_sge, ibv_wc_status, ibv_wc_status> cases[] = {
      {b.segment(0, 63), kInvalid, IBV_WC_LOC_LEN_ERR},
      {unregistered, IBV_WC_REM_OP_ERR, kLocal},
      {b.segment(0, 64), IBV_WC_SUCCESS, IBV_WC_SUCCESS}};
  for (const auto& [into, at_sender, at_receiver] : cases) {
    pair.connect();
    b.receive(into);
    EXPECT_EQ(pair.request(IBV_WR_SEND, 0, 0, 64).run(a), at_sender);
    EXPECT_EQ(b.completion().status, at_receiver);
    for (const Endpoint* end : {&a, &b}) ASSERT_EQ(end->modify({}, IBV_QPS_RESET, IBV_QP_STATE), 0);
  }
}

TEST(Strictness, ARequestWaitsForAPeerThatIsLateToConnect) {
  const Pair pair;
  ibv_qp_attr patient = pair.b.path();
  patient.timeout = 20;
  pair.a.start(patient);
  pair.request(kWrite, 0, 0).post(pair.a);
  EXPECT_TRUE(pair.a.stays_quiet());
  pair.b.start(pair.a.path(), IBV_QPS_RTR);
  EXPECT_EQ(pair.a.completion().status, IBV_WC_SUCCESS);
  EXPECT_EQ(pair.b.event(), IBV_EVENT_COMM_EST);
}

TEST(Strictness, InjectedFaultsComeWhenTheyAreDue) {
  for (const auto& [name, value, status] :
       {std::tuple{"FAIL", "remote_access:3", kDenied}, {"DEAD", "4", kSilent}}) {
    Pair pair;
    const Request write = pair.connect().request(kWrite, 0, 0);
    set(name, value);  // Each request here is two packets.
    for (int i = 0; i < 2; ++i) EXPECT_EQ(write.run(pair.a), IBV_WC_SUCCESS);
    EXPECT_EQ(write.run(pair.a), status);
  }
}

TEST(Strictness, ATransitionNeedsExactlyItsAttributes) {
  const Endpoint end({"roce0"});
  const ibv_qp_attr good = end.path();
  EXPECT_EQ(end.modify(good, IBV_QPS_RTR, kRtrMask), EINVAL);
  for (const auto& [state, mask] :
       {std::pair{IBV_QPS_INIT, kInitMask}, {IBV_QPS_RTR, kRtrMask}, {IBV_QPS_RTS, kRtsMask}}) {
    for (int bit = IBV_QP_STATE << 1; bit <= mask; bit <<= 1) {
      EXPECT_TRUE((mask & bit) == 0 || end.modify(good, state, mask ^ bit) == EINVAL) << bit;
    }
    EXPECT_EQ(end.modify(good, state, mask | IBV_QP_QKEY), EINVAL);
    std::vector<ibv_qp_attr> bad(3, good);
    bad[0].port_num = bad[0].ah_attr.port_num = bad[0].retry_cnt = 8;
    bad[1].pkey_index = bad[1].max_dest_rd_atomic = bad[1].max_rd_atomic = 17;
    bad[2].port_num = bad[2].ah_attr.grh.sgid_index = bad[2].timeout = 32;
    for (const ibv_qp_attr& one : bad) EXPECT_EQ(end.modify(one, state, mask), EINVAL);
    ASSERT_EQ(end.modify(good, state, mask), 0);
    EXPECT_EQ(end.state(), state);
  }
  EXPECT_EQ(ibv_destroy_cq(end.cq.get()), EBUSY);
  EXPECT_EQ(ibv_dealloc_pd(end.pd.get()), EBUSY);
}

TEST(Strictness, RegistrationNeedsMappedMemoryWithinTheLimit) {
  const Endpoint end;
  const auto error_of = [&](size_t offset, size_t bytes, unsigned access) {
    ibv_mr* const made =
        ibv_reg_mr_iova2(end.pd.get(), end.bytes(offset), bytes, end.at(offset), access);
    return made == nullptr ? errno : ibv_dereg_mr(made);
  };
  const size_t page = ::getpagesize();
  ASSERT_EQ(::mprotect(end.bytes(page), page, PROT_READ), 0);
  ASSERT_EQ(::mprotect(end.bytes(2 * page), page, PROT_NONE), 0);
  EXPECT_EQ(error_of(0, 2 * page, IBV_ACCESS_REMOTE_READ), 0);
  EXPECT_EQ(error_of(0, 2 * page + 1, IBV_ACCESS_REMOTE_READ), EFAULT);
  EXPECT_EQ(error_of(0, page + 1, kAllAccess), EFAULT);
  EXPECT_EQ(error_of(0, 0, kAllAccess), EINVAL);
  EXPECT_EQ(error_of(0, 8, IBV_ACCESS_REMOTE_WRITE), EINVAL);
  set("MEMLOCK", std::to_string(kMemoryBytes + (1 << 20)));
  rlimit limit{};
  ASSERT_EQ(::getrlimit(RLIMIT_MEMLOCK, &limit), 0);
  EXPECT_EQ(limit.rlim_cur, kMemoryBytes + (1 << 20));
  for (int i = 0; i < 300; ++i) ASSERT_EQ(error_of(0, page, 0), 0);
  EXPECT_EQ(error_of(0, 1 << 20, 0), ENOMEM);  // The queues count too.
}

TEST(Strictness, AnOverrunCompletionQueueFailsItsQueuePairs) {
  Pair pair({.completions = 3});
  pair.connect();
  for (int i = 0; i < 5; ++i) pair.request(kWrite, 0, 0).post(pair.a);
  EXPECT_EQ(pair.a.event(), IBV_EVENT_CQ_ERR);
  EXPECT_EQ(pair.a.event(), IBV_EVENT_QP_FATAL);
  EXPECT_EQ(pair.a.state(), IBV_QPS_ERR);
}

TEST(Strictness, TheDeviceSaysWhatItHas) {
  for (const auto& [name, level, on_bus] : {std::tuple{"none", IBV_ATOMIC_NONE, 0},
                                            {"hca", IBV_ATOMIC_HCA, 0},
                                            {"glob", IBV_ATOMIC_GLOB, 0},
                                            {"pci", IBV_ATOMIC_HCA, 3}}) {
    set("ATOMICS", name);
    ibv_device_attr_ex device{};
    ASSERT_EQ(ibv_query_device_ex(Endpoint().context.get(), nullptr, &device), 0);
    // Newer versions of libmlx5 call PCIe atomics global.
    EXPECT_THAT(device.orig_attr.atomic_cap,
                testing::AnyOf(level, on_bus ? IBV_ATOMIC_GLOB : level));
    EXPECT_EQ(device.pci_atomic_caps.fetch_add, on_bus);
    EXPECT_EQ(device.pci_atomic_caps.compare_swap, on_bus);
  }
  const Endpoint end({"roce0"});
  ibv_gid_entry table[8];
  ASSERT_EQ(ibv_query_gid_table(end.context.get(), table, 8, 0), 4);
  EXPECT_EQ(std::tuple(table[2].gid_type, table[3].gid_type, table[3].gid_index),
            std::tuple(IBV_GID_TYPE_ROCE_V1, IBV_GID_TYPE_ROCE_V2, kRoutableGid));
  EXPECT_EQ(ibv_query_gid_ex(end.context.get(), 1, 2, table, 0), ENODATA);
  __be16 pkey = 0;
  EXPECT_EQ(ibv_query_pkey(end.context.get(), 1, 0, &pkey), 0);
  EXPECT_EQ(pkey, 0xffff);
}

}  // namespace
}  // namespace soft_nic::checks
