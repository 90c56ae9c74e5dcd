#include <algorithm>
#include <set>

#include "api/nvshmem/harness/job.hpp"
#include "api/nvshmem/harness/programs.hpp"

namespace oneside::testing {
namespace {

using Heap = InJob;

/// Whether both ends of a block reach the same place on the next PE.
bool is_symmetric(void* block, size_t bytes) {
  auto* const first = static_cast<unsigned char*>(block);
  unsigned char* const last = first + bytes - 1;
  for (unsigned char* end : {first, last}) nvshmem_uchar_p(end, bytes + me(), next_pe());
  nvshmem_barrier_all();
  const auto wanted = static_cast<unsigned char>(bytes + previous_pe());
  return read(first) == wanted && read(last) == wanted;
}

TEST_F(Heap, GrowsWithNoSizeSetAndKeepsWhatItHeld) {
  const Array<int> early({41, 42});
  std::vector<Buffer> blocks;
  for (size_t bytes = 3; bytes < (on_gpu() ? 1'000 : 200) * size_t{1'000'000}; bytes *= 5) {
    blocks.push_back(allocate(Memory::symmetric, bytes));
    EXPECT_TRUE(is_symmetric(blocks.back().get(), bytes)) << bytes << " bytes";
  }
  EXPECT_EQ(nvshmem_int_g(early.get() + 1, next_pe()), 42);
}

TEST_F(Heap, ReusesAndJoinsFreedBlocks) {
  constexpr size_t kPiece = 1 << 20;
  std::set<char*> places;
  for (int round = 0; round < 20; ++round) {
    std::vector<Buffer> pieces;
    pieces.reserve(4);
    for (int i = 0; i < 4; ++i) pieces.push_back(allocate(Memory::symmetric, kPiece));
    for (const int i : {1, 3, 0, 2}) pieces[i].reset();
    places.insert(allocate(Memory::symmetric, 4 * kPiece).get());
  }
  EXPECT_EQ(places.size(), 1U);
}

TEST_F(Heap, AlignsAsAskedAndFor16BytesAnyway) {
  for (size_t alignment = sizeof(void*); alignment <= 8 << 20; alignment *= 4) {
    const Buffer in_the_way = allocate(Memory::symmetric, 1);
    void* const block = nvshmem_align(alignment, 100);
    ASSERT_NE(block, nullptr);
    EXPECT_EQ(reinterpret_cast<uintptr_t>(in_the_way.get()) % 16, 0U);
    EXPECT_EQ(reinterpret_cast<uintptr_t>(block) % alignment, 0U) << alignment;
    EXPECT_TRUE(is_symmetric(block, 100));
    nvshmem_free(block);
  }
}

TEST_F(Heap, CallocHasZeroedEverywhereBeforeAnyPeReturns) {
  constexpr size_t kCount = 50'001;
  std::vector<uint64_t> wanted(kCount);
  wanted.back() = 1 + previous_pe();
  for (int round = 0; round < 10; ++round) {
    { const Array<uint64_t> dirt(std::vector<uint64_t>(kCount, ~uint64_t{0})); }
    auto* const block = static_cast<uint64_t*>(nvshmem_calloc(kCount, sizeof(uint64_t)));
    ASSERT_NE(block, nullptr);
    nvshmem_uint64_p(block + kCount - 1, 1 + me(), next_pe());
    nvshmem_barrier_all();
    std::vector<uint64_t> found(kCount);
    copy_now(found.data(), block, kCount * sizeof(uint64_t));
    EXPECT_TRUE(found == wanted) << "round " << round;
    nvshmem_free(block);
  }
}

TEST_F(Heap, NoBytesGiveNullWithoutAWord) {
  EXPECT_EQ(stderr_of([] {
              EXPECT_EQ(nvshmem_malloc(0), nullptr);
              EXPECT_EQ(nvshmem_calloc(0, 8), nullptr);
              EXPECT_EQ(nvshmem_align(64, 0), nullptr);
              nvshmem_free(nullptr);
            }),
            "");
}

TEST_F(Heap, TooMuchGivesNullOnEveryPeAndTheJobGoesOn) {
  stderr_of([] {
    EXPECT_EQ(nvshmem_malloc(size_t{1} << 50), nullptr);
    EXPECT_EQ(nvshmem_malloc(SIZE_MAX), nullptr);
    EXPECT_EQ(nvshmem_align(4096, SIZE_MAX - 100), nullptr);
    EXPECT_EQ(nvshmem_calloc((size_t{1} << 60) + 1, 16), nullptr);
  });
  EXPECT_TRUE(is_symmetric(allocate(Memory::symmetric, 1'000).get(), 1'000));
}

TEST_F(Heap, LocalBuffersMayBeRegistered) {
  constexpr size_t kBytes = 1 << 16;
  const Array<char> box(Bytes(kBytes, 0));
  for (const Memory memory : {Memory::pageable, Memory::device}) {
    if (memory == Memory::device && !on_gpu()) continue;
    const Array<char> local(Bytes(kBytes, static_cast<char>(me() + static_cast<int>(memory))),
                            memory);
    EXPECT_EQ(nvshmemx_buffer_register(local.get(), kBytes), NVSHMEMX_SUCCESS);
    // Once registered, even pageable memory is within a kernel's reach.
    run({available().back()}, {{.op = Op::put,
                                .dest = box.get(),
                                .source = local.get(),
                                .count = kBytes,
                                .pe = next_pe()}});
    nvshmem_barrier_all();
    EXPECT_TRUE(box.read() == Bytes(kBytes, previous_pe() + static_cast<int>(memory)));
    EXPECT_EQ(nvshmemx_buffer_unregister(local.get()), NVSHMEMX_SUCCESS);
    EXPECT_EQ(nvshmemx_buffer_register(local.get(), kBytes), NVSHMEMX_SUCCESS);
    nvshmemx_buffer_unregister_all();
    nvshmem_barrier_all();
  }
}

}  // namespace
}  // namespace oneside::testing
