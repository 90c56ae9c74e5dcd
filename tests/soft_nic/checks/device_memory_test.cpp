#include <random>

#include "endpoint.hpp"
#include "platform/dynamic_library.hpp"
#include "platform/mapping.hpp"
#include "support/shell.hpp"

namespace soft_nic::checks {
namespace {

void check_device_memory(const oneside::DynamicLibrary& cuda) {
  constexpr size_t kBytes = 2 << 20;
  void* primary = nullptr;
  uint64_t memory = 0;
  ASSERT_EQ(cuda.call<int>("cuInit", 0U), 0);
  ASSERT_EQ(cuda.call<int>("cuDevicePrimaryCtxRetain", &primary, 0), 0);
  ASSERT_EQ(cuda.call<int>("cuCtxSetCurrent", primary), 0);
  ASSERT_EQ(cuda.call<int>("cuMemAlloc_v2", &memory, kBytes), 0);
  std::string expected(kMemoryBytes, '\0');
  std::string found = expected;
  ASSERT_EQ(cuda.call<int>("cuMemcpy", memory, expected.data(), kMemoryBytes), 0);
  ASSERT_EQ(cuda.call<int>("cuCtxSynchronize"), 0);

  const Endpoint end;
  end.start(end.path());
  const auto add = [&](size_t bytes) {
    return ibv_reg_mr_iova2(end.pd.get(), reinterpret_cast<void*>(memory), bytes, memory,
                            kAllAccess);
  };
  const auto by_peermem = own(add(kBytes), ibv_dereg_mr);
  EXPECT_EQ(add(kBytes << 16), nullptr);
  set("PEERMEM", "0");
  EXPECT_EQ(add(kBytes), nullptr);
  const oneside::Descriptor stand_in = oneside::create_memory_file("dma-buf", 1);
  const auto by_dma_buf = own(
      ibv_reg_dmabuf_mr(end.pd.get(), 0, kBytes, memory, stand_in.get(), kAllAccess), ibv_dereg_mr);

  std::mt19937 random;
  constexpr size_t kBack = kMemoryBytes / 2;
  std::generate_n(end.bytes(), kBack, std::ref(random));
  for (const uint32_t length : {1, 2, 3, 4, 6, 8, 12, 14, 24, 1001, 65535, 65536, 100'000}) {
    for (const size_t offset : {0, 1, 2, 4}) {
      const size_t source = random() % 1000;
      Request request{
          IBV_WR_RDMA_WRITE, {end.segment(source, length)}, memory + offset, by_dma_buf->rkey};
      ASSERT_EQ(request.run(end), IBV_WC_SUCCESS);
      expected.replace(offset, length, end.bytes(source), length);
      ASSERT_EQ(cuda.call<int>("cuMemcpy", found.data(), memory, kMemoryBytes), 0);
      ASSERT_TRUE(found == expected) << length << " bytes at " << offset;
      request = {IBV_WR_RDMA_WRITE,
                 {{memory + offset, length, by_peermem->lkey}},
                 end.at(kBack),
                 end.mr->rkey};
      ASSERT_EQ(request.run(end), IBV_WC_SUCCESS);
      ASSERT_EQ(std::memcmp(end.bytes(kBack), end.bytes(source), length), 0);
    }
  }
  const Request increment{
      IBV_WR_ATOMIC_FETCH_AND_ADD, {end.segment(0, 8)}, memory + kBack, by_dma_buf->rkey};
  for (const uint64_t old : {0, 1, 2}) {
    ASSERT_EQ(increment.run(end), IBV_WC_SUCCESS);
    EXPECT_EQ(end.word(0), old);
  }
}

// A process can load only one driver, so the mock gets its own.
TEST(DeviceMemory, IsReachedThroughAMockOfTheDriver) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto run = [] {
    check_device_memory(oneside::DynamicLibrary(test_directory() + "/soft_nic_mocks/libcuda.so.1"));
    ::_exit(testing::Test::HasFailure() ? 1 : 0);
  };
  EXPECT_EXIT(run(), testing::ExitedWithCode(0), "");
}

TEST(DeviceMemory, IsReachedOnAGpu) {
  if (!oneside::testing::have_gpu()) GTEST_SKIP() << "no GPU";
  check_device_memory(oneside::DynamicLibrary("libcuda.so.1"));
}

}  // namespace
}  // namespace soft_nic::checks
