// Checks and times the mixture-of-experts exchange of moe.cuh:  oneside run -n 8 moe [--blocks N]
//
// --blocks limits the blocks that communicate, as a server does to leave the rest of the GPU to its
// matrix products.
#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstring>
#include <numeric>
#include <random>

#include "gpu.cuh"
#include "moe.cuh"

using namespace moe;

/// A placeholder for an expert's network, which shows which expert a value has been through.
__host__ __device__ __nv_bfloat16 expert_answer(int expert, __nv_bfloat16 value) {
  return __float2bfloat16(__bfloat162float(value) * float(expert + 2));
}

/// One block for each expert.
__global__ void run_experts(Layer layer, int round) {
  const int expert = blockIdx.x;
  auto* const values = reinterpret_cast<__nv_bfloat16*>(&layer.inbox[expert * layer.capacity()]);
  const int count = layer.counters->filled[round % 2][expert] * kHidden;
  for (int i = threadIdx.x; i < count; i += blockDim.x) {
    values[i] = expert_answer(layer.me * kExperts + expert, values[i]);
  }
}

struct Batch {
  std::vector<__nv_bfloat16> input;
  std::vector<Route> routes;
};

/// Gives the layer new random tokens, each with kTopK different experts among the first `experts`.
Batch load_batch(const Layer& layer, int experts, std::mt19937& random, cudaStream_t stream) {
  std::uniform_real_distribution<float> uniform(-1, 1);
  Batch batch;
  for (int i = 0; i < kTokens * kHidden; ++i) {
    batch.input.push_back(__float2bfloat16(uniform(random)));
  }
  std::vector<int> order(experts);
  std::iota(order.begin(), order.end(), 0);
  for (int token = 0; token < kTokens; ++token) {
    std::shuffle(order.begin(), order.end(), random);
    for (int k = 0; k < kTopK; ++k) batch.routes.push_back({order[k], 1 + uniform(random) / 2});
  }
  upload(reinterpret_cast<__nv_bfloat16*>(layer.input), batch.input, stream);
  upload(layer.routes, batch.routes, stream);
  return batch;
}

/// How many values of the layer's output differ from those worked out here, on the CPU.
int count_wrong(const Layer& layer, const Batch& batch, bool with_experts, cudaStream_t stream) {
  const auto output =
      download(reinterpret_cast<__nv_bfloat16*>(layer.output), batch.input.size(), stream);
  int wrong = 0;
  for (size_t i = 0; i < output.size(); ++i) {
    float sum = 0;
    for (int k = 0; k < kTopK; ++k) {
      const auto [expert, weight] = batch.routes[i / kHidden * kTopK + k];
      const auto answer = with_experts ? expert_answer(expert, batch.input[i]) : batch.input[i];
      sum = std::fma(weight, __bfloat162float(answer), sum);
    }
    wrong += __bfloat162float(output[i]) != __bfloat162float(__float2bfloat16(sum));
  }
  return wrong;
}

/// The microseconds that a round takes without the experts' work, in one CUDA graph.
double time_rounds(const Layer& layer, int& round, int blocks, cudaStream_t stream) {
  constexpr int kRounds = 100;
  cudaGraph_t graph;
  cudaGraphExec_t runnable;
  CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal));
  for (int i = 0; i < kRounds; ++i, ++round) {
    dispatch(layer, round, blocks, stream);
    combine(layer, round, blocks, stream);
  }
  CHECK(cudaStreamEndCapture(stream, &graph));
  CHECK(cudaGraphInstantiate(&runnable, graph));
  CHECK(cudaGraphUpload(runnable, stream));
  CHECK(cudaStreamSynchronize(stream));

  nvshmem_barrier_all();
  const auto start = std::chrono::steady_clock::now();
  CHECK(cudaGraphLaunch(runnable, stream));
  CHECK(cudaStreamSynchronize(stream));
  const std::chrono::duration<double, std::micro> time = std::chrono::steady_clock::now() - start;
  CHECK(cudaGraphExecDestroy(runnable));
  CHECK(cudaGraphDestroy(graph));
  return time.count() / kRounds;
}

/// Returns the number of wrong values on all PEs. `tally` is two symmetric numbers.
int exercise(const Layer& layer, int blocks, int* tally, cudaStream_t stream) {
  std::mt19937 random(layer.me);
  const int all_experts = layer.n_pes * kExperts;
  int round = 0, wrong = 0;

  // In the second of these rounds every token chooses the same experts, which fills their inboxes.
  for (const int experts : {all_experts, kTopK, all_experts}) {
    const Batch batch = load_batch(layer, experts, random, stream);
    dispatch(layer, round, blocks, stream);
    run_experts<<<kExperts, 1024, 0, stream>>>(layer, round);
    combine(layer, round++, blocks, stream);
    wrong += count_wrong(layer, batch, true, stream);
  }

  const Batch batch = load_batch(layer, all_experts, random, stream);
  std::vector<double> times(7);
  for (double& time : times) time = time_rounds(layer, round, blocks, stream);
  wrong += count_wrong(layer, batch, false, stream);
  std::sort(times.begin(), times.end());
  if (layer.me == 0) {
    const double median = times[times.size() / 2];
    std::printf("Dispatch and combine: %.2f us, in which each PE sends %.1f GB/s\n", median,
                2.0 * kRoutes * sizeof(Token) / median / 1e3);
  }

  upload(tally, {wrong}, stream);
  nvshmemx_int_sum_reduce_on_stream(NVSHMEM_TEAM_WORLD, tally + 1, tally, 1, stream);
  return download(tally + 1, 1, stream)[0];
}

int run(int argc, char** argv) {
  const int me = nvshmem_my_pe(), n_pes = nvshmem_n_pes();
  long blocks = argc == 1 ? kMostBlocks : 0;
  char* rest = nullptr;
  if (argc == 3 && std::strcmp(argv[1], "--blocks") == 0) blocks = std::strtol(argv[2], &rest, 10);
  if (blocks < 1 || blocks > kMostBlocks || (rest && *rest)) {
    if (me == 0) std::fprintf(stderr, "usage: moe [--blocks N], N from 1 to %d\n", kMostBlocks);
    return me == 0 ? 2 : 0;
  }

  std::vector<void*> buffers;
  const auto allocate = [&](auto*& buffer, size_t count) {
    buffer = symmetric<std::decay_t<decltype(*buffer)>>(count);
    buffers.push_back(buffer);
  };
  Layer layer{me, n_pes};
  int* tally = nullptr;
  allocate(layer.input, kTokens);
  allocate(layer.routes, kRoutes);
  allocate(layer.inbox, kExperts * layer.capacity());
  allocate(layer.senders, kExperts * layer.capacity());
  allocate(layer.answers, kRoutes);
  allocate(layer.output, kTokens);
  allocate(layer.counters, 1);
  allocate(tally, 2);
  if (std::count(buffers.begin(), buffers.end(), nullptr) > 0) {
    if (me == 0) std::fprintf(stderr, "moe: not enough GPU memory; run fewer PEs\n");
    return me == 0 ? 2 : 0;
  }

  if (me == 0) {
    std::printf("Mixture of experts: %d PEs, each with %d tokens, %d experts and %ld blocks\n",
                n_pes, kTokens, kExperts, blocks);
    std::printf("Tokens: hidden size %d, bfloat16, top %d\n", kHidden, kTopK);
  }
  cudaStream_t stream;
  CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  const int wrong = exercise(layer, static_cast<int>(blocks), tally, stream);
  if (me == 0 && wrong == 0) std::printf("Every PE's output matches the CPU's exactly\n");
  if (me == 0 && wrong != 0) std::printf("WRONG: %d values differ from the CPU's\n", wrong);

  CHECK(cudaStreamDestroy(stream));
  for (void* buffer : buffers) nvshmem_free(buffer);
  return me == 0 && wrong != 0;
}

int main(int argc, char** argv) {
  init_on_gpu();
  const int status = run(argc, argv);
  nvshmem_finalize();
  return status;
}
