#include <sys/resource.h>

#include <thread>

#include "io/fixture.hpp"

namespace oneside::testing {
namespace {

struct Span {
  size_t bytes;
  size_t in_file;
  size_t in_buffer;
};

/// Around pages, and around the places where transfers are cut.
constexpr Span kSpans[] = {
    {0, 5, 5},           {1, 0, 0},           {1, 4095, 1},          {2, 4095, 4095},
    {511, 1, 3},         {4096, 4096, 0},     {4096, 512, 512},      {4097, 8192, 4096},
    {12345, 777, 777},   {9, 2 * MiB - 4, 1}, {2 * MiB, 0, 0},       {2 * MiB, 1, 0},
    {2 * MiB + 1, 0, 7}, {6 * MiB, 4096, 0},  {5 * MiB + 3, 77, 77}, {5 * MiB + 3, MiB + 1, 4002}};
constexpr size_t kRoom = 6 * MiB + 8192;

using Transfers = VariantTest;
FOR_EVERY_VARIANT(Transfers);

TEST_P(Transfers, ReadAtAnyOffsetSizeAndAlignment) {
  const std::string data = make(kRoom + 11);
  const Handle file = open(O_RDONLY);
  const Buffer memory = buffer(kRoom);
  for (const auto& [bytes, in_file, in_buffer] : kSpans) {
    memory.blank();
    EXPECT_EQ(cuFileRead(file, memory.get(), bytes, in_file, in_buffer), bytes);
    EXPECT_TRUE(memory.holds(data.substr(in_file, bytes), in_buffer)) << bytes << " at " << in_file;
  }
  EXPECT_EQ(::lseek(file.descriptor(), 0, SEEK_CUR), 0);
  EXPECT_EQ(::fcntl(file.descriptor(), F_GETFL) & O_DIRECT, GetParam().flags);
}

TEST_P(Transfers, WriteAtAnyOffsetSizeAndAlignment) {
  std::string expected = make(MiB + 5);
  const Handle file = open(O_WRONLY);
  const Buffer memory = buffer(kRoom);
  const std::string data = noise(kRoom, 2);
  memory.set(data);
  for (const auto& [bytes, in_file, in_buffer] : kSpans) {
    EXPECT_EQ(cuFileWrite(file, memory.get(), bytes, in_file, in_buffer), bytes);
    expected.resize(std::max(expected.size(), in_file + bytes));
    expected.replace(in_file, bytes, data, in_buffer, bytes);
    EXPECT_TRUE(same(read_file(path), expected)) << bytes << " at " << in_file;
  }
}

TEST_P(Transfers, AReadStopsAtTheEndOfTheFile) {
  const Buffer memory = buffer(kRoom);
  for (const size_t size : {size_t{0}, size_t{100}, size_t{4096}, 4 * MiB + 5}) {
    const std::string data = make(size);
    const Handle file = open(O_RDONLY);
    for (const size_t offset : {size_t{0}, size / 2, size, size + 9, size_t{1} << 50}) {
      memory.blank();
      const std::string rest = data.substr(std::min(offset, size));
      EXPECT_EQ(cuFileRead(file, memory.get(), kRoom, offset, 0), rest.size());
      EXPECT_TRUE(memory.holds(rest)) << size << " from " << offset;
    }
  }
}

TEST_P(Transfers, ReachPastFourGibibytes) {
  const Handle file = open(O_RDWR | O_CREAT);
  const Buffer memory = buffer(9000);
  const std::string data = noise(9000);
  memory.set(data);
  EXPECT_EQ(cuFileWrite(file, memory.get(), 9000, 4 * GiB - 1000, 0), 9000);
  EXPECT_EQ(std::filesystem::file_size(path), 4 * GiB + 8000);
  memory.blank();
  EXPECT_EQ(cuFileRead(file, memory.get(), 9000, 4 * GiB, 0), 8000);
  EXPECT_TRUE(memory.holds(data.substr(1000)));
}

TEST_P(Transfers, ThreadsShareAHandleAndItsPages) {
  constexpr size_t kThreads = 12;
  const Handle file = open(O_RDWR | O_CREAT);
  for (const size_t each : {size_t{1001}, 2 * MiB + 4321}) {
    const std::string data = noise(kThreads * each, each);
    const Buffer from = buffer(data.size()), to = buffer(data.size());
    from.set(data);
    std::vector<std::jthread> threads;
    threads.reserve(kThreads);
    // None of these has a CUDA context.
    for (size_t at = 0; at < data.size(); at += each) {
      threads.emplace_back([&, at] {
        EXPECT_EQ(cuFileWrite(file, from.get(), each, at, at), each);
        EXPECT_EQ(cuFileRead(file, to.get() + at, each, at, 0), each);
      });
    }
    threads.clear();
    EXPECT_TRUE(to.holds(data));
    EXPECT_TRUE(same(read_file(path), data));
  }
}

TEST_P(Transfers, AnErrorAnywhereFailsTheWholeCall) {
  const std::string data = make(kRoom);
  const Handle file = open(O_RDWR);
  const Buffer memory = buffer(kRoom);
  for (const size_t byte : {size_t{1}, 3 * MiB, kRoom - 2}) {
    {
      const Interception bad = failing("pread", byte, EIO);
      EXPECT_ERRNO(cuFileRead(file, memory.get(), kRoom - 2, 1, 0), EIO);
      EXPECT_ERRNO(cuFileRead(file, memory.get(), 1, byte, 0), EIO);
    }
    memory.set(data);
    const Interception full = failing("pwrite", byte, EDQUOT);
    EXPECT_ERRNO(cuFileWrite(file, memory.get(), kRoom - 2, 1, 1), EDQUOT);
  }
  memory.blank();
  EXPECT_EQ(cuFileRead(file, memory.get(), kRoom, 0, 0), kRoom);
  EXPECT_TRUE(memory.holds(data));
}

TEST_P(Transfers, GoOnAfterInterruptsPartsAndARefusalOfDirect) {
  const Handle file = open(O_RDWR | O_CREAT);
  const Buffer memory = buffer(kRoom);
  std::atomic<int> calls = 0;
  const Interception fickle([&](SystemCall& call) {
    call.bytes = std::min<size_t>(call.bytes, 300'000);
    return ++calls % 3 == 0 ? EINTR : call.direct ? EINVAL : 0;
  });
  const std::string data = noise(kRoom);
  memory.set(data);
  EXPECT_EQ(cuFileWrite(file, memory.get(), kRoom, 0, 0), kRoom);
  memory.blank();
  EXPECT_EQ(cuFileRead(file, memory.get(), kRoom, 0, 0), kRoom);
  EXPECT_TRUE(memory.holds(data));
  EXPECT_GT(calls, 50);
}

TEST_P(Transfers, AFileThatShrinksGivesAShortRead) {
  const std::string data = make(kRoom);
  const Handle file = open(O_RDWR);
  const Buffer memory = buffer(kRoom);
  const Interception shrinking(
      [&](SystemCall&) { return ::ftruncate(file.descriptor(), 3 * MiB); });
  EXPECT_EQ(cuFileRead(file, memory.get(), kRoom, 0, 0), 3 * MiB);
  EXPECT_TRUE(memory.holds(data.substr(0, 3 * MiB)));
}

TEST_P(Transfers, AFullDeviceAndASizeLimitAreReported) {
  const Buffer memory = buffer(kRoom);
  const Handle full("/dev/full", O_WRONLY);
  EXPECT_ERRNO(cuFileWrite(full, memory.get(), 10, 0, 0), ENOSPC);
  EXPECT_ERRNO(cuFileWrite(full, memory.get(), kRoom, 0, 0), ENOSPC);

  const Handle file = open(O_WRONLY | O_CREAT);
  rlimit before{};
  ::getrlimit(RLIMIT_FSIZE, &before);
  const rlimit tight{3 * MiB + 100, before.rlim_max};
  ::setrlimit(RLIMIT_FSIZE, &tight);
  EXPECT_ERRNO(cuFileWrite(file, memory.get(), kRoom, 0, 0), EFBIG);
  ::setrlimit(RLIMIT_FSIZE, &before);
}

TEST_P(Transfers, MistakesTouchNothing) {
  const std::string data = make(9000);
  const Handle readable = open(O_RDONLY), writable = open(O_WRONLY);
  const Buffer memory = buffer(8192);
  EXPECT_ERRNO(cuFileWrite(readable, memory.get(), 100, 0, 0), EBADF);
  EXPECT_ERRNO(cuFileRead(writable, memory.get(), 100, 20000, 0), EBADF);
  EXPECT_ERRNO(cuFileRead(nullptr, memory.get(), 100, 0, 0), EINVAL);
  EXPECT_ERRNO(cuFileRead(readable, nullptr, 100, 0, 0), EINVAL);
  EXPECT_ERRNO(cuFileRead(readable, memory.get(), 100, -1, 0), EINVAL);
  EXPECT_ERRNO(cuFileRead(readable, memory.get(), 100, 0, -1), EINVAL);
  EXPECT_ERRNO(cuFileWrite(writable, memory.get(), SIZE_MAX, 0, 0), EINVAL);
  EXPECT_ERRNO(cuFileWrite(writable, memory.get(), 100, INT64_MAX - 5, 0), EINVAL);
  EXPECT_EQ(cuFileRead(memory.get(), memory.get(), 100, 0, 0), -CU_FILE_HANDLE_NOT_REGISTERED);
  if (GetParam().on_gpu) {
    EXPECT_EQ(cuFileRead(readable, memory.get(), 100, 0, 8093), -CU_FILE_CUDA_POINTER_RANGE_ERROR);
    EXPECT_STATUS(cuFileBufRegister(memory.get(), 8193, 0), CU_FILE_CUDA_POINTER_RANGE_ERROR);
  }
  EXPECT_OK(cuFileBufRegister(memory.get(), 4096, 0));
  EXPECT_EQ(cuFileRead(readable, memory.get(), 100, 0, 3997), -CU_FILE_INVALID_MAPPING_RANGE);
  EXPECT_EQ(cuFileRead(readable, memory.get(), 100, 0, 3996), 100);
  EXPECT_TRUE(memory.holds(data.substr(0, 100), 3996));
  EXPECT_TRUE(same(read_file(path), data));
}

TEST_P(Transfers, ReadColdPartsDirectlyAndCachedOnesFromTheCache) {
  if (!has_direct()) GTEST_SKIP() << "$TMPDIR has no O_DIRECT";
  const std::string data = make(8 * MiB);
  const Handle file = open(O_RDONLY);
  const Buffer memory = buffer(8 * MiB);
  if (!drop_from_cache(4 * MiB)) GTEST_SKIP() << "$TMPDIR stays in memory";
  const Traffic traffic;
  EXPECT_EQ(cuFileRead(file, memory.get(), 8 * MiB, 0, 0), 8 * MiB);
  EXPECT_EQ(traffic.buffered, 4 * MiB);
  EXPECT_EQ(traffic.direct, 4 * MiB);
  EXPECT_TRUE(memory.holds(data));
}

}  // namespace
}  // namespace oneside::testing
