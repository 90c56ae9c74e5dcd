// The builder against libmlx5, for each request that that can build.

#include <gmock/gmock.h>

#include <cstring>

#include "ibgda/thread_gpu_job.hpp"
#include "transport/ibgda/mlx5_domain.hpp"

namespace oneside::testing {
namespace {

class WorkRequests : public OnSoftNic {};

TEST_F(WorkRequests, HaveTheBytesOfLibmlx5s) {
  using namespace network;
  const Settings settings;
  const Port port(kPort, 0, settings);
  const auto memory = std::make_unique<mlx5::QueueMemory>();
  std::array<uint64_t, 64> words{0x1122334455667788};
  const std::unique_ptr<Port::Region> region = port.register_memory(
      {reinterpret_cast<char*>(words.data()), sizeof words}, false, Nic::Access::all);
  Mlx5Domain domain(port);
  const Mlx5Domain::QueuePair pair = domain.create(*memory);
  port.connect(pair.verbs.get(), 0, port.address(), {pair.verbs->qp_num, 0});
  const mlx5::Buffer local{address_of(words.data()), region->local_key()};
  const mlx5::Buffer remote{address_of(&words[32]), static_cast<uint32_t>(region->remote().key)};
  const mlx5::Buffer answer{local.address + 8, local.key};

  uint32_t index = 0;
  using Segments = std::array<WordPair, mlx5::kSegmentsInSlot>;
  const auto expect_same = [&](ibv_send_wr theirs, ibv_sge buffer, mlx5::Shape shape,
                               Segments ours) {
    for (const bool signalled : {false, true}) {
      theirs.sg_list = &buffer;
      theirs.num_sge = 1;
      if (signalled) theirs.send_flags |= IBV_SEND_SIGNALED;
      ibv_send_wr* refused = nullptr;
      ASSERT_EQ(ibv_post_send(pair.verbs.get(), &theirs, &refused), 0);
      ours[0] = mlx5::control_segment(shape, pair.verbs->qp_num, index, signalled);
      ours[1] = mlx5::remote_segment(remote);
      EXPECT_EQ(std::memcmp(&memory->segment(index, 0), ours.data(), sizeof ours), 0)
          << "opcode " << theirs.opcode << ", " << buffer.length << " bytes";
      EXPECT_EQ(memory->posted_after({}), index += shape.slots());
    }
  };
  const auto expect_same_on_word = [&](ibv_send_wr theirs, mlx5::Buffer buffer, Atomic atomic) {
    Segments ours{};
    mlx5::word_segments(
        atomic, [&] { return buffer; },
        [&](unsigned place, WordPair segment) { ours.at(place) = segment; });
    expect_same(theirs, {buffer.address, atomic.width, buffer.key}, mlx5::Shape::of(atomic), ours);
  };
  const auto transfer = [&](ibv_wr_opcode opcode, unsigned flags = 0) {
    ibv_send_wr request{};
    request.opcode = opcode;
    request.send_flags = flags;
    request.wr.rdma = {remote.address, remote.key};
    return request;
  };
  const auto atomic = [&](ibv_wr_opcode opcode, uint64_t compare_add, uint64_t swap) {
    ibv_send_wr request{};
    request.opcode = opcode;
    request.wr.atomic = {remote.address, compare_add, swap, remote.key};
    return request;
  };

  const Segments data{{{}, {}, mlx5::data_segment({answer.address, answer.key}, 201)}};
  const ibv_sge buffer{answer.address, 201, answer.key};
  expect_same(transfer(IBV_WR_RDMA_WRITE), buffer, {mlx5::Opcode::write}, data);
  expect_same(transfer(IBV_WR_RDMA_READ), buffer, {mlx5::Opcode::read}, data);
  for (uint8_t bytes = 1; bytes <= mlx5::kMostInlineBytes; ++bytes) {
    const uint64_t bits = words[0] << (64 - 8 * bytes) >> (64 - 8 * bytes);
    expect_same_on_word(transfer(IBV_WR_RDMA_WRITE, IBV_SEND_INLINE), local,
                        {AtomicOp::set, bytes, bits});
    expect_same_on_word(transfer(IBV_WR_RDMA_READ), answer, {AtomicOp::fetch, bytes});
  }
  constexpr uint64_t kOperand = 0x0102030405060708;
  constexpr uint64_t kExpected = 0xf1f2f3f4f5f6f7f8;
  expect_same_on_word(atomic(IBV_WR_ATOMIC_FETCH_AND_ADD, kOperand, 0), answer,
                      {AtomicOp::add, 8, kOperand});
  expect_same_on_word(atomic(IBV_WR_ATOMIC_CMP_AND_SWP, kExpected, kOperand), answer,
                      {AtomicOp::compare_swap, 8, kOperand, kExpected});

  mlx5::Progress seen{};
  EXPECT_TRUE(comes_to([&] { return !memory->advance(seen) && seen.completed == index; }));
  EXPECT_EQ(seen.consumed, index / 2);
}

}  // namespace
}  // namespace oneside::testing
