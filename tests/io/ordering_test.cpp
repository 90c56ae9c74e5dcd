// What the calls that have no stream come after, and what they do not wait for.

#include <future>
#include <thread>

#include "io/fixture.hpp"

#if ONESIDE_WITH_CUDA

namespace oneside::testing {
namespace {

using namespace std::chrono_literals;

constexpr size_t kBytes = 3 * MiB;

enum class Form { plain, batch, null_stream };

/// Holds up what follows on a stream, as a kernel does that waits for the program.
class Gate {
 public:
  explicit Gate(CUstream stream) : stream_(stream) {
    EXPECT_EQ(cuda().cuMemHostAlloc(&word_, sizeof(uint32_t), CU_MEMHOSTALLOC_DEVICEMAP), 0);
    word() = 0;
    EXPECT_EQ(cuda().cuStreamWaitValue32(stream, device_address(word_), 1, 0), CUDA_SUCCESS);
  }
  Gate(const Gate&) = delete;
  Gate& operator=(const Gate&) = delete;
  ~Gate() {
    open();
    cuda().cuStreamSynchronize(stream_);
  }

  void open() const { word() = 1; }

 private:
  std::atomic_ref<uint32_t> word() const { return std::atomic_ref(*static_cast<uint32_t*>(word_)); }

  CUstream stream_;
  void* word_ = nullptr;
};

class GpuOrder : public FileTest {
 protected:
  void SetUp() override {
    if (!use_gpu()) GTEST_SKIP() << "there is no GPU";
    data = make(kBytes);
    file.emplace(path, O_RDWR);
    memory.emplace(true, kBytes);
  }

  ssize_t move(Form form, CUfileOpcode_t opcode, void* buffer) const {
    const bool reads = opcode == CUFILE_READ;
    if (form == Form::plain) {
      return reads ? cuFileRead(*file, buffer, kBytes, 0, 0)
                   : cuFileWrite(*file, buffer, kBytes, 0, 0);
    }
    if (form == Form::null_stream) {
      size_t bytes = kBytes;
      off_t start = 0;
      ssize_t result = 0;
      const auto call = reads ? cuFileReadAsync : cuFileWriteAsync;
      EXPECT_OK(call(*file, buffer, &bytes, &start, &start, &result, nullptr));
      return result;
    }
    CUfileBatchHandle_t batch = nullptr;
    CUfileIOParams_t request{CUFILE_BATCH, {{buffer, 0, 0, kBytes}}, *file, opcode, nullptr};
    CUfileIOEvents_t event{};
    unsigned count = 1;
    timespec patience{60, 0};
    EXPECT_OK(cuFileBatchIOSetUp(&batch, 1));
    EXPECT_OK(cuFileBatchIOSubmit(batch, 1, &request, 0));
    EXPECT_OK(cuFileBatchIOGetStatus(batch, 1, &count, &event, &patience));
    cuFileBatchIODestroy(batch);
    return static_cast<ssize_t>(event.ret);
  }

  /// Leaves a fill of `buffer` pending on `stream` for a while.
  static void fill_late(void* buffer, char value, CUstream stream) {
    const CUhostFn dawdle = [](void*) { std::this_thread::sleep_for(50ms); };
    EXPECT_EQ(cuda().cuLaunchHostFunc(stream, dawdle, nullptr), CUDA_SUCCESS);
    EXPECT_EQ(stream == CU_STREAM_LEGACY
                  ? DRIVER(cuMemsetD8)(device_address(buffer), value, kBytes)
                  : cuda().cuMemsetD8Async(device_address(buffer), value, kBytes, stream),
              CUDA_SUCCESS);
  }

  void expect_write_to_save(char value, Form form, void* buffer) const {
    EXPECT_EQ(move(form, CUFILE_WRITE, buffer), kBytes);
    EXPECT_TRUE(same(read_file(path), std::string(kBytes, value)));
  }

  /// Whether a write ends while `gate` is shut.
  bool write_passes(const Gate& gate) const {
    auto write = std::async(std::launch::async, [&] {
      use_gpu();
      EXPECT_EQ(move(Form::plain, CUFILE_WRITE, memory->get()), kBytes);
    });
    const bool passed = write.wait_for(20s) == std::future_status::ready;
    gate.open();
    return passed;
  }

  static std::shared_ptr<CUstream_st> new_stream(unsigned flags) {
    CUstream stream = nullptr;
    EXPECT_EQ(cuda().cuStreamCreateWithPriority(&stream, flags, 0), CUDA_SUCCESS);
    return {stream, cuda().cuStreamDestroy};
  }

  std::string data;
  std::optional<Handle> file;
  std::optional<Buffer> memory;
};

TEST_F(GpuOrder, EveryFormComesAfterAFillOnEitherDefaultStream) {
  char value = 'a';
  for (CUstream stream : {CU_STREAM_LEGACY, CU_STREAM_PER_THREAD}) {
    for (const Form form : {Form::plain, Form::batch, Form::null_stream}) {
      SCOPED_TRACE(++value);
      fill_late(memory->get(), value, stream);
      expect_write_to_save(value, form, memory->get());
      fill_late(memory->get(), '!', stream);
      EXPECT_EQ(move(form, CUFILE_READ, memory->get()), kBytes);
      EXPECT_EQ(cuda().cuStreamSynchronize(stream), CUDA_SUCCESS);
      EXPECT_TRUE(memory->holds(std::string(kBytes, value)));
    }
  }
}

TEST_F(GpuOrder, HoldsForEveryKindOfMemoryAndFromAThreadWithNoContext) {
  CUdeviceptr managed = 0, pooled = 0;
  ASSERT_EQ(DRIVER(cuMemAllocManaged)(&managed, kBytes, CU_MEM_ATTACH_GLOBAL), 0);
  ASSERT_EQ(DRIVER(cuMemAllocAsync)(&pooled, kBytes, nullptr), 0);
  EXPECT_OK(cuFileBufRegister(memory->get(), kBytes, 0));
  char value = 'a';
  for (const CUdeviceptr address : {managed, pooled, device_address(memory->get())}) {
    void* const buffer = reinterpret_cast<void*>(address);
    fill_late(buffer, ++value, CU_STREAM_LEGACY);
    std::jthread([&] { expect_write_to_save(value, Form::plain, buffer); }).join();
  }
}

TEST_F(GpuOrder, HoldsDuringACaptureAndLeavesItWhole) {
  const auto blocking = new_stream(CU_STREAM_DEFAULT);
  char value = 'a';
  for (CUstream stream : {blocking.get(), CU_STREAM_PER_THREAD}) {
    fill_late(memory->get(), ++value, CU_STREAM_LEGACY);
    ASSERT_EQ(DRIVER(cuStreamBeginCapture)(stream, CU_STREAM_CAPTURE_MODE_GLOBAL), CUDA_SUCCESS);
    expect_write_to_save(value, Form::plain, memory->get());
    CUgraph graph = nullptr;
    EXPECT_EQ(DRIVER(cuStreamEndCapture)(stream, &graph), CUDA_SUCCESS);
  }
}

TEST_F(GpuOrder, NoOtherStreamIsWaitedFor) {
  for (const unsigned flags : {CU_STREAM_NON_BLOCKING, CU_STREAM_DEFAULT}) {
    const auto stream = new_stream(flags);
    const Gate gate(stream.get());
    // With a blocking stream held up, nothing on the legacy stream could run.
    if (flags == CU_STREAM_NON_BLOCKING) fill_late(memory->get(), 'a', CU_STREAM_LEGACY);
    EXPECT_TRUE(write_passes(gate));
    EXPECT_TRUE(same(read_file(path), std::string(kBytes, 'a')));
  }
}

TEST_F(GpuOrder, NoStreamIsWaitedForWhereFillsAreDoneOnReturnAsInAJob) {
  unsigned flags = 0;
  ASSERT_EQ(cuda().cuCtxGetFlags(&flags), CUDA_SUCCESS);
  flags &= ~CU_CTX_MAP_HOST;
  ASSERT_EQ(cuda().cuCtxSetFlags(flags | CU_CTX_SYNC_MEMOPS), CUDA_SUCCESS);
  EXPECT_TRUE(write_passes(Gate(CU_STREAM_LEGACY)));
  EXPECT_EQ(cuda().cuCtxSetFlags(flags), CUDA_SUCCESS);
}

}  // namespace
}  // namespace oneside::testing

#endif
