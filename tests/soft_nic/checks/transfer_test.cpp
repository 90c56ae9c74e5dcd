// What a correct program may count on, with a seed and without.
#include <poll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <csignal>
#include <random>

#include "endpoint.hpp"
#include "platform/descriptor.hpp"
#include "platform/mapping.hpp"

namespace soft_nic::checks {
namespace {

/// Posts bursts of requests, and applies them in order to a copy of both memories.
void check_against_model(const Pair& pair, unsigned seed) {
  constexpr size_t kResults = kMemoryBytes / 2;  // `a` sends from below, and fetches to above.
  std::mt19937 random(seed);
  std::generate_n(pair.a.bytes(), kResults, std::ref(random));
  std::string local(pair.a.bytes(), kMemoryBytes);
  std::string remote(pair.b.bytes(), kMemoryBytes);
  for (int burst = 0; burst < 12; ++burst) {
    bool fetching = false;
    for (int left = 30; left >= 0; --left) {
      const auto opcode =
          std::array{IBV_WR_RDMA_WRITE, IBV_WR_RDMA_WRITE, IBV_WR_RDMA_READ,
                     IBV_WR_ATOMIC_FETCH_AND_ADD, IBV_WR_ATOMIC_CMP_AND_SWP}[random() % 5];
      const bool writes = opcode == IBV_WR_RDMA_WRITE;
      const bool atomic = !writes && opcode != IBV_WR_RDMA_READ;
      const uint32_t length = atomic ? 8 : random() % (random() % 8 == 0 ? 100'000 : 200);
      const size_t near = (writes ? 0 : kResults) + random() % 256;
      const size_t far = random() % 256 / (atomic ? 8 : 1) * (atomic ? 8 : 1);
      Request request = pair.request(opcode, near, far, length);
      const uint32_t first = random() % (length + 1);
      if (!atomic) {
        request.local = {pair.a.segment(near, first), pair.a.segment(near + first, length - first)};
      }
      request.flags = left == 0 ? IBV_SEND_SIGNALED : 0;
      if (writes && length <= 100) request.flags |= IBV_SEND_INLINE;
      if (fetching && opcode != IBV_WR_RDMA_READ) request.flags |= IBV_SEND_FENCE;
      fetching = !writes;
      if (writes) remote.replace(far, length, local, near, length);
      if (!writes) local.replace(near, length, remote, far, length);
      if (atomic) {
        uint64_t word = 0;
        std::memcpy(&word, &remote[far], 8);
        request.compare_add = word + random() % 2;
        request.swap = random();
        if (opcode == IBV_WR_ATOMIC_FETCH_AND_ADD) {
          word += request.compare_add;
        } else if (word == request.compare_add) {
          word = request.swap;
        }
        std::memcpy(&remote[far], &word, 8);
      }
      request.post(pair.a);
    }
    ASSERT_EQ(pair.a.completion().status, IBV_WC_SUCCESS);
    ASSERT_TRUE(local == std::string_view(pair.a.bytes(), kMemoryBytes)) << burst;
    ASSERT_TRUE(remote == std::string_view(pair.b.bytes(), kMemoryBytes)) << burst;
  }
}

TEST(Transfers, HappenInOrderIfReadsAreFenced) {
  check_against_model(Pair().connect(), 0);
  for (const unsigned seed : {1, 2, 3}) {
    set("SEED", std::to_string(seed));
    check_against_model(Pair({"roce0"}, {"roce1"}).connect(), seed);
  }
}

TEST(Transfers, SendsWaitForReceivesAndCarryImmediates) {
  for (const bool shared : {false, true}) {
    Pair pair({}, {.device = "ibp1", .shared_receives = shared});
    pair.connect();
    std::generate_n(pair.a.bytes(), kMemoryBytes, std::mt19937());
    for (uint32_t i = 0; i < 100; ++i) {  // Round both kinds of queue.
      const auto opcode =
          std::array{IBV_WR_SEND, IBV_WR_SEND_WITH_IMM, IBV_WR_RDMA_WRITE_WITH_IMM}[i % 3];
      const uint32_t length = std::array{0, 32, 33, 70'000}[i % 4];
      Request request = pair.request(opcode, i, 0, length);
      request.immediate = i;
      request.post(pair.a);
      ASSERT_TRUE(i != 0 || pair.a.stays_quiet());
      pair.b.receive(pair.b.segment(0, 70'000), i);
      const ibv_wc received = pair.b.completion();
      ASSERT_EQ(std::tuple(received.status, received.wr_id, received.byte_len, received.qp_num),
                std::tuple(IBV_WC_SUCCESS, i, length, pair.b.qp->qp_num));
      ASSERT_EQ((received.wc_flags & IBV_WC_WITH_IMM) != 0, opcode != IBV_WR_SEND);
      ASSERT_EQ(received.imm_data, opcode == IBV_WR_SEND ? 0 : i);
      ASSERT_EQ(std::memcmp(pair.a.bytes(i), pair.b.bytes(), length), 0);
      ASSERT_EQ(pair.a.completion().status, IBV_WC_SUCCESS);
    }
  }
}

TEST(Transfers, DatagramsCanBeAnsweredLostAndRepeated) {
  for (const std::string kind : {"ibp", "roce"}) {
    Pair pair({kind + "0", IBV_QPT_UD}, {kind + "1", IBV_QPT_UD});
    const auto& [a, b] = pair.connect();
    ibv_ah_attr address = b.address();
    const auto to_b = own(ibv_create_ah(a.pd.get(), &address), ibv_destroy_ah);
    Request send{IBV_WR_SEND, {a.segment(0, 8)}, b.qp->qp_num, kQKey};
    send.destination = to_b.get();
    a.word(0) = 77;
    for (int i = 0; i < 4; ++i) b.receive(b.segment(0, 48));
    ASSERT_EQ(send.run(a), IBV_WC_SUCCESS);
    ibv_wc received = b.completion();
    EXPECT_EQ(std::tuple(received.byte_len, received.src_qp, +b.word(40)),
              std::tuple(48U, a.qp->qp_num, 77U));

    auto* const route = reinterpret_cast<ibv_grh*>(b.bytes());
    const auto to_a = own(ibv_create_ah_from_wc(b.pd.get(), &received, route, 1), ibv_destroy_ah);
    Request answer{IBV_WR_SEND, {b.segment(40, 8)}, received.src_qp, kQKey};
    answer.destination = to_a.get();
    a.receive(a.segment(64, 48));
    ASSERT_EQ(answer.run(b), IBV_WC_SUCCESS);
    EXPECT_EQ(a.completion().opcode, IBV_WC_RECV);
    EXPECT_EQ(a.word(104), 77);

    Request wrong_key = send;
    ++wrong_key.key;
    EXPECT_EQ(wrong_key.run(a), IBV_WC_SUCCESS);
    for (const char* name : {"UD_DROP", "UD_DUPLICATE"}) {
      set(name, "100");
      EXPECT_EQ(send.run(a), IBV_WC_SUCCESS);
      set(name, "0");
    }
    for (int i = 0; i < 2; ++i) EXPECT_EQ(b.completion().status, IBV_WC_SUCCESS);
    EXPECT_TRUE(b.stays_quiet());
    send.local = {a.segment(0, kind == "roce" ? 1025 : 4097)};
    EXPECT_EQ(send.run(a), IBV_WC_LOC_LEN_ERR);
  }
}

TEST(Transfers, RaiseOneEventForEachArming) {
  Pair pair({}, {.device = "ibp1", .shared_receives = true});
  const auto& [a, b] = pair.connect();
  const auto takes_event = [&end = b](int milliseconds) {
    pollfd file{end.channel->fd, POLLIN, 0};
    ibv_cq* cq = nullptr;
    void* context = nullptr;
    if (::poll(&file, 1, milliseconds) != 1) return false;
    EXPECT_EQ(ibv_get_cq_event(end.channel.get(), &cq, &context), 0);
    ibv_ack_cq_events(cq, 1);
    return cq == end.cq.get();
  };
  for (int i = 0; i < 6; ++i) b.receive(b.segment(0, 8));
  ibv_srq_attr limit{0, 0, 2};
  ASSERT_EQ(ibv_modify_srq(b.srq.get(), &limit, IBV_SRQ_LIMIT), 0);
  // Arming (1 is for solicited ones only, -1 none), the send's flag, and whether an event follows.
  const std::tuple<int, unsigned, bool> steps[] = {
      {0, 0, true}, {-1, 0, false}, {1, 0, false}, {-1, IBV_SEND_SOLICITED, true}, {0, 0, true}};
  for (const auto& [arming, flag, expected] : steps) {
    ASSERT_TRUE(arming < 0 || ibv_req_notify_cq(b.cq.get(), arming) == 0);
    Request send = pair.request(IBV_WR_SEND, 0, 0);
    send.flags |= flag;
    ASSERT_EQ(send.run(a), IBV_WC_SUCCESS);
    EXPECT_EQ(takes_event(expected ? 20'000 : 10), expected);
    b.completion();
  }
  EXPECT_EQ(b.event(), IBV_EVENT_SRQ_LIMIT_REACHED);
  // Events that nobody reads go with their objects, which libibverbs would else wait for.
  ASSERT_EQ(b.modify({}, IBV_QPS_ERR, IBV_QP_STATE), 0);
  pollfd events{b.context->async_fd, POLLIN, 0};
  EXPECT_EQ(::poll(&events, 1, 0), 1);
  pair.b.qp.reset();
  EXPECT_EQ(::poll(&events, 1, 0), 0);
}

TEST(Transfers, ReachADmaBufAtItsIovaAndTheirOwnQueuePair) {
  const Endpoint end;
  end.start(end.path());
  const oneside::Descriptor file = oneside::create_memory_file("dma-buf", 3 * ::getpagesize());
  const auto add = [&](uint64_t iova) {
    return ibv_reg_dmabuf_mr(end.pd.get(), 8, 64, iova, file.get(), kAllAccess);
  };
  const auto region = own(add(0x70008), ibv_dereg_mr);
  end.word(0) = 5;
  ASSERT_EQ((Request{IBV_WR_RDMA_WRITE, {end.segment(0, 8)}, 0x70010, region->rkey}.run(end)), 0);
  uint64_t word = 0;
  ASSERT_EQ(::pread(file.get(), &word, 8, 16), 8);
  EXPECT_EQ(word, 5);
  EXPECT_EQ(add(0x70000), nullptr);
  set("DMABUF", "0");
  EXPECT_EQ(add(0x70008), nullptr);
  EXPECT_EQ(errno, EPROTONOSUPPORT);
}

TEST(Transfers, ReachAForkedProcessUntilItDies) {
  struct Card {
    ibv_qp_attr path;
    uint64_t address;
    uint32_t key;
  } card{};
  const Endpoint parent;
  const ibv_qp_attr to_parent = parent.path();
  int ends[2];
  ASSERT_EQ(::socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends), 0);
  oneside::Descriptor reader(ends[0]), writer(ends[1]);
  const pid_t child = ::fork();
  if (child == 0) {
    ::alarm(30);
    const Endpoint end({"ibp1"});
    end.word(0) = 40;
    end.start(to_parent);
    card = {end.path(), end.at(0), end.mr->rkey};
    if (::write(writer.get(), &card, sizeof card) > 0) ::pause();
    ::_exit(1);
  }
  writer = {};
  ASSERT_EQ(::read(reader.get(), &card, sizeof card), sizeof card);
  parent.start(card.path);
  const Request add{IBV_WR_ATOMIC_FETCH_AND_ADD, {parent.segment(0, 8)}, card.address, card.key};
  for (const uint64_t expected : {40, 41}) {
    EXPECT_EQ(add.run(parent), IBV_WC_SUCCESS);
    EXPECT_EQ(parent.word(0), expected);
  }
  ::kill(child, SIGKILL);
  ::waitpid(child, nullptr, 0);
  EXPECT_EQ(add.run(parent), IBV_WC_RETRY_EXC_ERR);
}

TEST(Transfers, WorkOnMoreQueuePairsThanThereAreDoorbells) {
  Endpoint end;
  std::vector<std::shared_ptr<ibv_qp>> qps;
  for (int i = 0; i < 300; ++i) {
    end.qp = qps.emplace_back(end.add_qp(end.pd.get()));
    end.start(end.path());
  }
  for (const auto& qp : qps) {
    end.qp = qp;
    Request{IBV_WR_ATOMIC_FETCH_AND_ADD, {end.segment(8, 8)}, end.at(0), end.mr->rkey}.post(end);
  }
  for (size_t i = 0; i < qps.size(); ++i) ASSERT_EQ(end.completion().status, IBV_WC_SUCCESS);
  EXPECT_EQ(end.word(0), qps.size());
}

}  // namespace
}  // namespace soft_nic::checks
