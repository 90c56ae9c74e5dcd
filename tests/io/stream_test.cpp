#include <thread>

#include "io/fixture.hpp"

namespace oneside::testing {
namespace {

/// What a stream call points to.
struct Numbers {
  size_t bytes;
  off_t in_file = 0;
  off_t in_buffer = 0;
  ssize_t result = -7;

  CUfileError_t read(CUfileHandle_t file, const Buffer& memory, CUstream stream) {
    return cuFileReadAsync(file, memory.get(), &bytes, &in_file, &in_buffer, &result, stream);
  }
  CUfileError_t write(CUfileHandle_t file, const Buffer& memory, CUstream stream) {
    return cuFileWriteAsync(file, memory.get(), &bytes, &in_file, &in_buffer, &result, stream);
  }
};

using NoStream = VariantTest;
FOR_EVERY_VARIANT(NoStream);

TEST_P(NoStream, CallsHaveFinishedWhenTheyReturn) {
  const std::string data = make(9000);
  const Handle file = open(O_RDONLY);
  const Buffer memory = buffer(9000);
  Numbers numbers{8000, 2000, 3};
  EXPECT_OK(cuFileStreamRegister(nullptr, 15));
  EXPECT_OK(numbers.read(file, memory, nullptr));
  EXPECT_EQ(numbers.result, 7000);
  EXPECT_TRUE(memory.holds(data.substr(2000), 3));
  EXPECT_OK(numbers.write(file, memory, nullptr));
  EXPECT_EQ(numbers.result, -1);
  EXPECT_OK(cuFileStreamDeregister(nullptr));
  EXPECT_STATUS(cuFileStreamRegister(nullptr, 16), CU_FILE_INVALID_VALUE);
  EXPECT_STATUS(numbers.read(nullptr, memory, nullptr), CU_FILE_INVALID_VALUE);
  EXPECT_STATUS(cuFileReadAsync(file, memory.get(), nullptr, nullptr, nullptr, nullptr, nullptr),
                CU_FILE_INVALID_VALUE);
}

#if ONESIDE_WITH_CUDA

class Stream {
 public:
  Stream() { EXPECT_EQ(cuda().cuStreamCreateWithPriority(&stream_, CU_STREAM_NON_BLOCKING, 0), 0); }
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  ~Stream() {
    finish();
    cuda().cuStreamDestroy(stream_);
  }

  operator CUstream() const { return stream_; }
  /// What follows waits for finish().
  void hold() {
    held_ = true;
    const CUhostFn wait = [](void* held) { static_cast<std::atomic<bool>*>(held)->wait(true); };
    EXPECT_EQ(cuda().cuLaunchHostFunc(stream_, wait, &held_), CUDA_SUCCESS);
  }
  void finish() {
    held_ = false;
    held_.notify_all();
    EXPECT_EQ(cuda().cuStreamSynchronize(stream_), CUDA_SUCCESS);
  }

 private:
  CUstream stream_ = nullptr;
  std::atomic<bool> held_ = false;
};

class GpuStreams : public VariantTest {
 protected:
  void SetUp() override {
    if (!use_gpu()) GTEST_SKIP() << "there is no GPU";
    VariantTest::SetUp();
    // Three rounds and a bit: of 30 MiB, or of under 1 MiB with the least pinned memory.
    large = (std::getenv("ONESIDE_FILE_PINNED") != nullptr ? 3 * MiB : 91 * MiB) + 4321;
    // Loading the kernel may wait for the GPU, which some tests hold up.
    EXPECT_OK(cuFileStreamRegister(nullptr, 0));
  }

  size_t large = 0;
};
FOR_EVERY_VARIANT(GpuStreams);

TEST_P(GpuStreams, CallsRunInOrderAtAnySizeAndAlignment) {
  const std::string data = make(large);
  const Handle source = open(O_RDONLY);
  const Buffer memory = buffer(large + 9000);
  Stream stream;
  for (Numbers in : {Numbers{0}, Numbers{1, 4095, 3}, Numbers{70001, 5, 16}, Numbers{large},
                     Numbers{large, static_cast<off_t>(large / 2), 4099}}) {
    const Handle copy(directory.path() / "copy", O_WRONLY | O_CREAT | O_TRUNC | GetParam().flags);
    const std::string expected = data.substr(in.in_file, in.bytes);
    Numbers out{expected.size(), 0, in.in_buffer};
    memory.blank();
    stream.hold();
    EXPECT_OK(in.read(source, memory, stream));
    EXPECT_OK(out.write(copy, memory, stream));
    EXPECT_EQ(in.result, -7);
    stream.finish();
    EXPECT_EQ(in.result, expected.size());
    EXPECT_EQ(out.result, expected.size());
    EXPECT_TRUE(memory.holds(expected, in.in_buffer)) << in.bytes;
    EXPECT_TRUE(same(read_file(directory.path() / "copy"), expected)) << in.bytes;
  }
}

TEST_P(GpuStreams, NumbersAreReadLateUnlessTheyAreFixed) {
  const std::string data = make(9000);
  const Handle file = open(O_RDONLY);
  const Buffer memory = buffer(9000);
  Stream stream;
  const auto read = [&](unsigned flags, const Numbers& late) {
    memory.blank();
    EXPECT_OK(cuFileStreamRegister(stream, flags));
    Numbers numbers{500, 10, 20};
    stream.hold();
    EXPECT_OK(numbers.read(file, memory, stream));
    numbers = late;
    stream.finish();
    EXPECT_OK(cuFileStreamDeregister(stream));
    return numbers.result;
  };
  EXPECT_EQ(read(0, {300, 1, 2}), 300);
  EXPECT_TRUE(memory.holds(data.substr(1, 300), 2));
  EXPECT_EQ(read(CU_FILE_STREAM_FIXED_FILE_OFFSET, {300, 1, 2}), 300);
  EXPECT_TRUE(memory.holds(data.substr(10, 300), 2));
  EXPECT_EQ(read(CU_FILE_STREAM_FIXED_BUF_OFFSET | CU_FILE_STREAM_FIXED_FILE_SIZE, {9, 1, 2}), 500);
  EXPECT_TRUE(memory.holds(data.substr(1, 500), 20));
  EXPECT_EQ(read(0, {501}), -1);
  EXPECT_EQ(read(0, {5, -1}), -1);
  if (GetParam().on_gpu) {
    EXPECT_EQ(read(0, {500, 0, 8600}), -CU_FILE_CUDA_POINTER_RANGE_ERROR);
  }
  EXPECT_TRUE(memory.holds(""));
}

TEST_P(GpuStreams, AnErrorInAnyRoundIsReportedAndTheStreamGoesOn) {
  const std::string data = make(large);
  const Handle file = open(O_RDWR);
  const Buffer memory = buffer(large);
  Stream stream;
  Numbers numbers{large};
  for (const size_t byte : {size_t{0}, large / 2, large - 1}) {
    for (const bool reads : {true, false}) {
      memory.set(data);
      const Interception bad = failing(reads ? "pread" : "pwrite", byte, EIO);
      numbers.result = 0;
      EXPECT_OK(reads ? numbers.read(file, memory, stream) : numbers.write(file, memory, stream));
      stream.finish();
      EXPECT_EQ(numbers.result, -1);
    }
  }
  memory.blank();
  stream.hold();
  EXPECT_OK(numbers.read(open(O_RDONLY), memory, stream));  // The call outlives its handle.
  stream.finish();
  EXPECT_TRUE(memory.holds(data));
}

TEST_P(GpuStreams, ManyThreadsAndStreamsShareThePinnedMemory) {
  constexpr size_t kThreads = 12;
  const size_t each = large / 3;
  const std::string data = make(each + kThreads);
  const Handle file = open(O_RDONLY);
  std::vector<std::jthread> threads;
  threads.reserve(kThreads);
  for (size_t i = 0; i < kThreads; ++i) {
    threads.emplace_back([&, i] {
      use_gpu();
      const Buffer first = buffer(each), second = buffer(each);
      Stream stream;
      std::vector calls(3, Numbers{each, static_cast<off_t>(i)});
      for (Numbers& call : calls) EXPECT_OK(call.read(file, first, stream));
      EXPECT_EQ(cuFileRead(file, second.get(), each, i, 0), each);
      stream.finish();
      for (const Numbers& call : calls) EXPECT_EQ(call.result, each);
      EXPECT_TRUE(first.holds(data.substr(i, each)));
      EXPECT_TRUE(second.holds(data.substr(i, each)));
    });
  }
}

TEST_P(GpuStreams, ACapturingStreamIsRefusedAndLeftWhole) {
  make(100);
  const Handle file = open(O_RDONLY);
  const Buffer memory = buffer(100);
  const Stream stream;
  Numbers numbers{100};
  ASSERT_EQ(DRIVER(cuStreamBeginCapture)(stream, CU_STREAM_CAPTURE_MODE_GLOBAL), CUDA_SUCCESS);
  EXPECT_STATUS(numbers.read(file, memory, stream), CU_FILE_ASYNC_NOT_SUPPORTED);
  EXPECT_EQ(cuFileRead(file, memory.get(), 100, 0, 0), 100);
  CUgraph graph = nullptr;
  EXPECT_EQ(DRIVER(cuStreamEndCapture)(stream, &graph), CUDA_SUCCESS);
}

using GpuMemory = FileTest;

TEST_F(GpuMemory, OfEveryKindWillDoAlsoAfterAReset) {
  if (!use_gpu()) GTEST_SKIP() << "there is no GPU";
  const std::string data = make(5 * MiB);
  const Handle file(path, O_RDONLY);
  for (int life = 0; life < 2; ++life) {
    {
      Stream stream;
      CUdeviceptr managed = 0, pooled = 0;
      void* pinned = nullptr;
      ASSERT_EQ(DRIVER(cuMemAllocManaged)(&managed, data.size(), CU_MEM_ATTACH_GLOBAL), 0);
      ASSERT_EQ(DRIVER(cuMemAllocAsync)(&pooled, data.size(), stream), 0);
      ASSERT_EQ(cuda().cuMemHostAlloc(&pinned, data.size(), 0), 0);
      stream.finish();
      for (const CUdeviceptr address : {managed, pooled, device_address(pinned)}) {
        void* const memory = reinterpret_cast<void*>(address);
        std::jthread([&] { EXPECT_EQ(cuFileRead(file, memory, 3 * MiB, 0, 0), 3 * MiB); }).join();
        Numbers rest{2 * MiB, 3 * MiB, 3 * MiB};
        EXPECT_OK(cuFileReadAsync(file, memory, &rest.bytes, &rest.in_file, &rest.in_buffer,
                                  &rest.result, stream));
        std::string got(data.size(), ' ');
        cuda().cuMemcpyAsync(device_address(got.data()), address, got.size(), stream);
        stream.finish();
        EXPECT_TRUE(same(got, data));
      }
    }
    ASSERT_EQ(DRIVER(cuDevicePrimaryCtxReset)(0), CUDA_SUCCESS);
    ASSERT_TRUE(use_gpu());
  }
}

#endif

}  // namespace
}  // namespace oneside::testing
