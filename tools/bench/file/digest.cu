#include "bench/file/digest.hpp"
#include "bench/kernels.hpp"

namespace oneside::bench {
namespace {

constexpr unsigned kBlocks = 1024;
constexpr unsigned kThreads = 256;

__device__ unsigned long long total;

__global__ void fill_words(uint64_t* words, size_t count, Fill fill) {
  for (size_t i = blockIdx.x * kThreads + threadIdx.x; i < count; i += kBlocks * kThreads) {
    words[i] = fill_word(fill, i);
  }
}

__global__ void add_terms(const uint64_t* words, size_t count) {
  unsigned long long sum = 0;
  for (size_t i = blockIdx.x * kThreads + threadIdx.x; i < count; i += kBlocks * kThreads) {
    sum += digest_term(words[i], i);
  }
  atomicAdd(&total, sum);
}

}  // namespace

void fill_on_gpu(uint64_t* words, size_t count, Fill fill) {
  fill_words<<<kBlocks, kThreads>>>(words, count, fill);
  check(cudaGetLastError(), "fill the buffer");
  check(cudaStreamSynchronize(nullptr), "fill the buffer");
}

uint64_t digest_on_gpu(const uint64_t* words, size_t count) {
  unsigned long long sum = 0;
  check(cudaMemcpyToSymbol(total, &sum, sizeof sum), "check the buffer");
  add_terms<<<kBlocks, kThreads>>>(words, count);
  check(cudaGetLastError(), "check the buffer");
  check(cudaMemcpyFromSymbol(&sum, total, sizeof sum), "check the buffer");
  return sum;
}

}  // namespace oneside::bench
