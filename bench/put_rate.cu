// How fast PE 0's kernels can post to PE 1. The argument names the rows. Under the software NIC,
// that only drains while a row is timed, so the rows show what posting costs and nothing of a wire.

#include <dlfcn.h>

#include "rows.cuh"

constexpr int kBlock = 256;

__global__ void scalar_puts(uint64_t* words, int rounds) {
  const unsigned thread = blockIdx.x * blockDim.x + threadIdx.x;
  for (int round = 0; round < rounds; ++round) nvshmem_uint64_p(words + thread, ~thread, 1);
}

__global__ void warp_puts(uint64_t* words, int rounds) {
  uint64_t* const word = words + (blockIdx.x * blockDim.x + threadIdx.x) / warpSize;
  for (int round = 0; round < rounds; ++round) nvshmemx_uint64_put_nbi_warp(word, word, 1, 1);
}

__global__ void puts_with_quiets(uint64_t* words, int rounds) {
  for (int round = 0; round < rounds; ++round) {
    nvshmem_uint64_p(words, round, 1);
    nvshmem_quiet();
  }
}

__global__ void quiet() { nvshmem_quiet(); }

void set_draining(bool drains) {
  using Set = void(const char* name, const char* value);
  if (auto* const set = reinterpret_cast<Set*>(dlsym(RTLD_DEFAULT, "soft_nic_set")))
    set("DRAIN", drains ? "1" : "0");
}

/// Microseconds until all is complete.
double timed(void (*kernel)(uint64_t*, int), uint64_t* words, int threads, int rounds) {
  const auto post = [=] {
    if (nvshmem_my_pe() != 0) return;
    kernel<<<(threads + kBlock - 1) / kBlock, std::min(threads, kBlock)>>>(words, rounds);
    quiet<<<1, 1>>>();
    synchronize(nullptr);
  };
  // The barriers between the samples are messages, which no NIC drains.
  return median_us(
      5, [] {}, post, [] {});
}

int main(int argc, char** argv) {
  constexpr int kMostThreads = 64 << 10;
  constexpr int kPuts = 512 << 10;
  constexpr int kChecked = 1024;
  const std::string way = argc > 1 ? argv[1] : "device";
  init_on_gpu();
  require_pes(nvshmem_n_pes() == 2, "2");
  auto* const words = static_cast<uint64_t*>(nvshmem_calloc(kMostThreads, sizeof(uint64_t)));

  // This also connects.
  if (nvshmem_my_pe() == 0) scalar_puts<<<kChecked / kBlock, kBlock>>>(words, 2);
  synchronize(nullptr);
  nvshmem_barrier_all();
  if (nvshmem_my_pe() == 1)
    check_data(way, words, kChecked, nullptr, [](unsigned thread) { return ~thread; });

  set_draining(true);
  for (const int threads : {1 << 10, 16 << 10, kMostThreads}) {
    report(way + ".p.threads" + size_name(threads),
           kPuts / timed(scalar_puts, words, threads, kPuts / threads), "Mmsg/s");
  }
  constexpr int kWarps = 512;
  report(way + ".put_warp.warps512", kWarps * 128 / timed(warp_puts, words, 32 * kWarps, 128),
         "Mmsg/s");
  report(way + ".p.one_thread", timed(scalar_puts, words, 1, 1000) / 1000);
  report(way + ".p_quiet", timed(puts_with_quiets, words, 1, 1000) / 1000);
  set_draining(false);
  nvshmem_finalize();
  return wrong_data;
}
