// Ways of calling the library that gpu.cu does not time, on 2 PEs. The "smem" rows need
// NVSHMEM 3.7's API, and with NVSHMEM itself, NVSHMEM_TMA_POLICY=ENABLE.

#include "rows.cuh"

constexpr size_t kWords = size_t{16} << 20;  // 64 MiB a buffer
constexpr int kRounds = 200;
// Enough that about half lie in each half of the L2 cache, as in gpu.cu.
constexpr int kCounters = 1 << 17;
static int *src, *dst;

// A sparse solver's inner loop: independent one-word gets, which the hardware can overlap.
__global__ void gather(int* d, const int* s, int pe) {
  int sum = 0;
#pragma unroll 8
  for (int i = 0; i < 4096; ++i) sum += nvshmem_int_g(s + i * 1024 + threadIdx.x, pe);
  d[threadIdx.x] = sum;
}

// A queue's slots are claimed on many counters; no result decides the next address.
__global__ void claims(int* d, int pe) {
  int sum = 0;
#pragma unroll 8
  for (int i = 0; i < kCounters; ++i) sum += nvshmem_int_atomic_fetch_add(d + i, 1, pe);
  if (sum != 0) nvshmem_global_exit(3);
}

template <int Kind>
__global__ void by_thread(int* d, const int* s, size_t words) {
  for (int i = 0; i < kRounds; ++i) {
    if (Kind == 0) nvshmem_int_fcollect(NVSHMEM_TEAM_WORLD, d, s, words);
    if (Kind == 1) nvshmem_int_alltoall(NVSHMEM_TEAM_WORLD, d, s, words);
    if (Kind == 2) nvshmem_int_broadcast(NVSHMEM_TEAM_WORLD, d, s, words, 1);
  }
}

__global__ void broadcast_by_warp(int* d, const int* s, size_t words) {
  for (int i = 0; i < kRounds; ++i) nvshmemx_int_broadcast_warp(NVSHMEM_TEAM_WORLD, d, s, words, 1);
}

template <bool Put, bool Smem>
__global__ void bulk(int* d, const int* s, int pe, int smem_bytes) {
#if NVSHMEM_VENDOR_VERSION >= 30700
  extern __shared__ __align__(128) char smem[];
  if (Smem) nvshmemx_give_smem(smem, smem_bytes), __syncthreads();
#endif
  const size_t part = kWords / gridDim.x, at = blockIdx.x * part;
  if (Put)
    nvshmemx_int_put_nbi_block(d + at, s + at, part, pe);
  else
    nvshmemx_int_get_nbi_block(d + at, s + at, part, pe);
  nvshmem_quiet();
#if NVSHMEM_VENDOR_VERSION >= 30700
  if (Smem) __syncthreads(), nvshmemx_release_smem();
#endif
}

// Times `body`, which performs `ops` operations, then compares dst[0, checked) with `expect`.
template <class Body, class Expect>
static void row(const std::string& name, int ops, Body body, size_t checked, Expect expect) {
  if (!wanted(name)) return;
  const auto reset = [] {
    CHECK(cudaMemset(dst, 0, kWords * sizeof *dst));
    CHECK(cudaDeviceSynchronize());
  };
  const auto timed = [=] {
    body();
    CHECK(cudaDeviceSynchronize());
    CHECK(cudaGetLastError());
  };
  const double us = median_us(5, reset, timed, nvshmem_barrier_all);
  check_data(name, dst, checked, nullptr, expect);
  report(name, us / ops);
}

int main(int argc, char** argv) {
  row_patterns.assign(argv + 1, argv + argc);
  init_on_gpu();
  require_pes(nvshmem_n_pes() == 2, "2");
  const int me = nvshmem_my_pe();
  const int other = 1 - me;
  src = static_cast<int*>(nvshmem_malloc(kWords * sizeof *src));
  dst = static_cast<int*>(nvshmem_malloc(kWords * sizeof *dst));
  fill_pattern<<<64, 256>>>(src, kWords, me);
  auto from_other = [=](size_t i) { return pattern(other, i); };
  auto from_1 = [](size_t i) { return pattern(1, i); };

  row(
      "pattern.gather_by_g", 4096, [=] { gather<<<1, 256>>>(dst, src, other); }, 256,
      [=](size_t t) {
        int sum = 0;
        for (int i = 0; i < 4096; ++i) sum += pattern(other, i * 1024 + t);
        return sum;
      });
  row(
      "pattern.independent_fetch_adds", kCounters, [=] { claims<<<1, 1>>>(dst, other); }, kCounters,
      [](size_t) { return 1; });
  for (const size_t words : {64, 512}) {
    const std::string size = "." + size_name(words * sizeof(int));
    row(
        "pattern.thread_fcollect" + size, kRounds, [=] { by_thread<0><<<1, 1>>>(dst, src, words); },
        2 * words, [=](size_t i) { return pattern(i / words, i % words); });
    row(
        "pattern.thread_alltoall" + size, kRounds, [=] { by_thread<1><<<1, 1>>>(dst, src, words); },
        2 * words, [=](size_t i) { return pattern(i / words, me * words + i % words); });
    row(
        "pattern.thread_broadcast" + size, kRounds,
        [=] { by_thread<2><<<1, 1>>>(dst, src, words); }, words, from_1);
  }
  row(
      "pattern.warp_broadcast.4K", kRounds, [=] { broadcast_by_warp<<<1, 32>>>(dst, src, 1024); },
      1024, from_1);
  row(
      "pattern.put_64M.4x1024", 1, [=] { bulk<true, false><<<4, 1024>>>(dst, src, other, 0); },
      kWords, from_other);
  row(
      "pattern.get_64M.4x1024", 1, [=] { bulk<false, false><<<4, 1024>>>(dst, src, other, 0); },
      kWords, from_other);
  for (const int threads : {64, 256}) {
    const std::string shape = ".4x" + std::to_string(threads);
    row(
        "pattern.put_64M" + shape, 1,
        [=] { bulk<true, false><<<4, threads>>>(dst, src, other, 0); }, kWords, from_other);
#if NVSHMEM_VENDOR_VERSION >= 30700
    const int smem = nvshmemx_ask_smem(NVSHMEMX_SMEM_RECOMMENDED);
    cudaFuncSetAttribute(bulk<true, true>, cudaFuncAttributeMaxDynamicSharedMemorySize, smem);
    cudaFuncSetAttribute(bulk<false, true>, cudaFuncAttributeMaxDynamicSharedMemorySize, smem);
    row(
        "pattern.put_64M" + shape + ".smem", 1,
        [=] { bulk<true, true><<<4, threads, smem>>>(dst, src, other, smem); }, kWords, from_other);
    row(
        "pattern.get_64M" + shape + ".smem", 1,
        [=] { bulk<false, true><<<4, threads, smem>>>(dst, src, other, smem); }, kWords,
        from_other);
#endif
  }
  nvshmem_free(dst);
  nvshmem_free(src);
  nvshmem_finalize();
  return wrong_data;
}
