// Orderings and progress that programs count on with default settings.

#include "api/nvshmem/gpu/litmus.hpp"

#include <chrono>
#include <thread>

#include "api/nvshmem/harness/cuda_check.hpp"
#include "api/nvshmem/harness/job.hpp"
#include "api/nvshmem/harness/programs.hpp"

namespace oneside::testing {
namespace {

using Litmus = InGpuJob;

TEST_F(Litmus, QuietAndFenceAcquireWhatAKernelsOwnLoadsHavePolled) {
  if (n_pes() < 2) return;
  for (const bool quiet : {true, false}) {
    const Array<int> words{std::vector<int>(3 * 1024)};
    launch_poll_then_load(quiet, 500, words.get(), words.get() + 1024, words.get() + 2048);
    finish_kernels();
    EXPECT_EQ(words.read()[2048], 0) << (quiet ? "after quiet" : "after fence");
  }
}

TEST_F(Litmus, SignalsAddedFromEveryFormAreAllCounted) {
  constexpr int kThreads = 100;
  const Array<uint64_t> signal({0});
  const Array<int> data({0, 0});
  const Stream stream;
  launch_signal_adds(kThreads, signal.get(), data.get());
  nvshmemx_signal_op_on_stream(signal.get(), 1, NVSHMEM_SIGNAL_ADD, 0, stream.get());
  nvshmemx_int_put_signal_on_stream(data.get(), data.get() + 1, 1, signal.get(), 1,
                                    NVSHMEM_SIGNAL_ADD, 0, stream.get());
  nvshmem_int_put_signal(data.get(), data.get() + 1, 1, signal.get(), 1, NVSHMEM_SIGNAL_ADD, 0);
  finish_kernels();
  nvshmem_barrier_all();
  EXPECT_EQ(nvshmem_uint64_g(signal.get(), 0), uint64_t{kThreads + 4} * n_pes());
}

size_t graph_nodes(const std::function<void(cudaStream_t)>& enqueue) {
  const Stream stream;
  cudaGraph_t graph = nullptr;
  size_t nodes = 0;
  CUDA(cudaStreamBeginCapture(stream.get(), cudaStreamCaptureModeGlobal));
  enqueue(stream.get());
  CUDA(cudaStreamEndCapture(stream.get(), &graph));
  CUDA(cudaGraphGetNodes(graph, nullptr, &nodes));
  CUDA(cudaGraphDestroy(graph));
  return nodes;
}

TEST_F(Litmus, AQuietOnAStreamIsAFenceInAGraphToo) {
  EXPECT_EQ(graph_nodes(nvshmemx_quiet_on_stream), 1U);
}

// These need the shares and the hardware queues that `oneside run` gives.
using Progress = InGpuJob;

TEST_F(Progress, GridsOfABlockForEachSmRunOnAllPesAtOnce) {
  size_t shared_bytes = 0;
  const void* const kernel = whole_sm_kernel(shared_bytes);
  int device = 0;
  int blocks = 0;
  int most = 0;
  CUDA(cudaGetDevice(&device));
  CUDA(cudaDeviceGetAttribute(&blocks, cudaDevAttrMultiProcessorCount, device));
  ASSERT_EQ(nvshmemx_collective_launch_query_gridsize(kernel, 1, nullptr, shared_bytes, &most), 0);
  EXPECT_EQ(most, blocks);

  const Array<int> counter({0});
  int* arrived = counter.get();
  int all = 0;
  void* arguments[] = {&arrived, &all};
  for (int round = 0; round < 40; ++round) {
    all += blocks * n_pes();
    if (round % 4 < 2) nvshmemx_barrier_all_on_stream(nullptr);
    if (round % 2 == 0) {
      CUDA(cudaLaunchKernel(kernel, blocks, 1, arguments, shared_bytes, nullptr));
    } else {
      EXPECT_EQ(nvshmemx_collective_launch(kernel, blocks, 1, arguments, shared_bytes, nullptr), 0);
    }
  }
  finish_kernels();
  EXPECT_EQ(counter.read()[0], all);
}

TEST_F(Progress, AWholeShareRunsWhileTheOtherPesWaitInOneside) {
  size_t shared_bytes = 0;
  const void* const kernel = whole_sm_kernel(shared_bytes);
  int blocks = 0;
  ASSERT_EQ(nvshmemx_collective_launch_query_gridsize(kernel, 1, nullptr, shared_bytes, &blocks),
            0);
  const Array<int> counter({0});
  const Array<int> data(std::vector<int>(1 << 20));
  int* arrived = counter.get();
  int all = 0;
  void* arguments[] = {&arrived, &all};
  for (int pe = 0; pe < n_pes(); ++pe) {
    for (const size_t count : {0, 1, 30000, 1 << 20}) {
      all += blocks;
      if (me() == pe) {
        std::this_thread::sleep_for(std::chrono::milliseconds(2));
        CUDA(cudaLaunchKernel(kernel, blocks, 1, arguments, shared_bytes, nullptr));
        finish_kernels();
      }
      count == 0 ? nvshmem_barrier(NVSHMEM_TEAM_WORLD)
                 : nvshmem_int_sum_reduce(NVSHMEM_TEAM_WORLD, data.get(), data.get(), count);
    }
  }
  nvshmem_barrier_all();
  EXPECT_EQ(counter.read()[0], all);
}

/// Calls on a stream, each of which gets another kind of grid.
struct Work {
  enum { clear, put, sum, maximum } kind;
  const char* name;
  size_t floats;
  int times = 1;

  void enqueue(float* to, const float* from, cudaStream_t stream) const {
    for (int i = 0; i < times; ++i) {
      if (kind == clear) CUDA(cudaMemsetAsync(to, 0, floats * sizeof(float), stream));
      if (kind == put) nvshmemx_float_put_on_stream(to, from, floats, nvshmem_my_pe(), stream);
      if (kind == sum)
        nvshmemx_float_sum_reduce_on_stream(NVSHMEM_TEAM_WORLD, to, from, floats, stream);
      if (kind == maximum)
        nvshmemx_float_max_reduce_on_stream(NVSHMEM_TEAM_WORLD, to, from, floats, stream);
    }
  }
};

constexpr Work kLargeSum{Work::sum, "LargeSum", 1 << 21};
constexpr Work kLargeMaximum{Work::maximum, "LargeMaximum", 1 << 21};

// Where MPS puts a kernel depends on what runs as it starts, and differs from time to time.
class LatePe : public InGpuJob, public ::testing::WithParamInterface<std::tuple<Work, Work>> {
 protected:
  void SetUp() override {
    InGpuJob::SetUp();
    if (IsSkipped() || std::getenv("TEST_SEVERAL_TEAMS") == nullptr) return;
    nvshmem_team_destroy(split(Team::world(), 0, 1, n_pes()).handle);
  }
};

TEST_P(LatePe, FillsItsShareWhileTheOthersWaitIn) {
  const auto& [waiting, before] = GetParam();
  size_t shared_bytes = 0;
  const void* const kernel = whole_sm_kernel(shared_bytes);
  int blocks = 0;
  ASSERT_EQ(nvshmemx_collective_launch_query_gridsize(kernel, 1, nullptr, shared_bytes, &blocks),
            0);
  const Array<int> counter({0});
  int* arrived = counter.get();
  int all = 0;
  void* arguments[] = {&arrived, &all};
  const std::vector<float> zeros(std::max(waiting.floats, before.floats));
  const Array<float> from{zeros};
  const Array<float> to{zeros};
  const Stream stream;
  for (int round = 0; round < 96; ++round) {
    all += blocks;
    before.enqueue(to.get(), from.get(), stream.get());
    if (me() == round % n_pes()) {
      finish_kernels();
      std::this_thread::sleep_for(std::chrono::microseconds(200));
      CUDA(cudaLaunchKernel(kernel, blocks, 1, arguments, shared_bytes, stream.get()));
    }
    waiting.enqueue(to.get(), from.get(), stream.get());
    finish_kernels();
  }
  EXPECT_EQ(counter.read()[0], all);
}

INSTANTIATE_TEST_SUITE_P(, LatePe,
                         ::testing::Combine(::testing::Values(Work{Work::sum, "SmallSum", 1000},
                                                              Work{Work::sum, "MiddleSum", 20000},
                                                              kLargeSum, kLargeMaximum),
                                            ::testing::Values(Work{Work::clear, "Memset", 1 << 20},
                                                              Work{Work::put, "Put", 1 << 22},
                                                              Work{Work::sum, "SmallSums", 1000, 3},
                                                              Work{Work::sum, "MiddleSum", 10000},
                                                              kLargeSum, kLargeMaximum)),
                         [](const auto& test) {
                           return std::string(std::get<0>(test.param).name) + "After" +
                                  std::get<1>(test.param).name;
                         });

TEST_F(Progress, CollectivesOnEightStreamsMayBeEnqueuedInAnyOrder) {
  constexpr int kStreams = 8;
  const std::vector<Stream> streams(kStreams);
  std::vector<nvshmem_team_t> teams(kStreams, NVSHMEM_TEAM_WORLD);
  for (int i = 1; i < kStreams; ++i)
    nvshmem_team_split_strided(NVSHMEM_TEAM_WORLD, 0, 1, n_pes(), nullptr, 0, &teams[i]);
  constexpr size_t kLarge = 1 << 20;
  for (const auto& [first_count, other_count] :
       {std::pair<size_t, size_t>{1, 1}, {3000, 3000}, {kLarge, kLarge}, {kLarge, 100}}) {
    const size_t each = first_count * n_pes();
    const Array<int> data(std::vector<int>(kStreams * each, 1));
    const Array<int> spare({0});
    launch_increment(spare.get(), nullptr);  // Loading a kernel waits for those that run.
    finish_kernels();
    for (int turn = 0; turn < kStreams; ++turn) {
      const int i = (me() % 2 == 0 ? turn + me() : 2 * kStreams - 1 - turn) % kStreams;
      int* const mine = data.get() + i * each;
      const size_t count = i == 0 ? first_count : other_count;
      nvshmemx_int_sum_reduce_on_stream(teams[i], mine, mine, count * n_pes(), streams[i].get());
      nvshmemx_int_sum_reducescatter_on_stream(teams[i], mine, mine, count, streams[i].get());
      launch_increment(mine, streams[i].get());
    }
    finish_kernels();
    for (int i = 0; i < kStreams; ++i)
      EXPECT_EQ(read(data.get() + i * each), n_pes() * n_pes() + 1);
  }
  for (int i = 1; i < kStreams; ++i) nvshmem_team_destroy(teams[i]);
}

class GpuLifecycle : public BeforeInit {
 protected:
  void SetUp() override {
    if (!on_gpu()) GTEST_SKIP() << "the heap is not on a GPU";
    BeforeInit::SetUp();
  }

  static void use_the_job() {
    const Array<int> data(std::vector<int>(1 << 18, 1));
    nvshmemx_int_sum_reduce_on_stream(NVSHMEM_TEAM_WORLD, data.get(), data.get(), 1 << 18, nullptr);
    finish_kernels();
    nvshmem_int_put_nbi(data.get(), data.get() + 1, 1, next_pe());
    nvshmem_barrier_all();
    EXPECT_EQ(data.read()[0], n_pes());
  }
};

TEST_F(GpuLifecycle, TheDeviceMayBeResetJustBeforeFinalizeAndBetweenJobs) {
  for (const bool before_finalize : {true, false, true}) {
    join_job();
    use_the_job();
    std::vector<char> pageable(1 << 16);
    EXPECT_EQ(nvshmemx_buffer_register(pageable.data(), pageable.size()), 0);
    if (before_finalize) CUDA(cudaDeviceReset());
    nvshmem_finalize();
    if (!before_finalize) CUDA(cudaDeviceReset());
  }
}

/// For a job of one PE, since the others' memory counts too.
TEST_F(GpuLifecycle, MemoryDoesNotGrowFromJobToJob) {
  std::vector<size_t> free(10);
  for (size_t& left : free) {
    join_job();
    use_the_job();
    nvshmem_finalize();
    size_t total = 0;
    CUDA(cudaMemGetInfo(&left, &total));
  }
  EXPECT_GE(free.back(), free[1]);
}

using GpuEnding = InGpuJob;

TEST_F(GpuEnding, AJobThatIsUsedAfterAReset) {
  CUDA(cudaDeviceReset());
  choose_gpu();
  nvshmem_barrier_all();
  FAIL() << "the job went on";
}

}  // namespace
}  // namespace oneside::testing
