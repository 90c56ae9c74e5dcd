// What 4 PEs pay once a job spans two nodes. PEs 0 and 1 are one node and 2 and 3 the other, so a
// "near" row stays within a node and a "far" row crosses.

#include "rows.cuh"

constexpr size_t kWords = size_t{4} << 20;  // 16 MiB a buffer
constexpr int kNear = 1, kFar = 2, kToken = 1792, kTokens = 1024, kThreads = 8192;
static int me;
static cudaStream_t stream;
static unsigned *src, *dst;
static uint64_t* flag;

__device__ inline size_t thread_number() { return blockIdx.x * size_t{blockDim.x} + threadIdx.x; }

__global__ void ping_pong(unsigned* d, const unsigned* s, uint64_t* f, int partner, int n) {
  const int pe = nvshmem_my_pe();
  if (pe != 0 && pe != partner) return;
  for (int i = 1; i <= n; ++i) {
    if (pe != 0) nvshmem_signal_wait_until(f, NVSHMEM_CMP_GE, i);
    nvshmem_uint_put_signal_nbi(d, s, 2, f, 1, NVSHMEM_SIGNAL_ADD, partner - pe);
    if (pe == 0) nvshmem_signal_wait_until(f, NVSHMEM_CMP_GE, i);
  }
}

__global__ void fetch_add(unsigned* d, int pe, int n) {
  unsigned seen = 0;
  for (int i = 0; i < n; ++i) seen = nvshmem_uint_atomic_fetch_add(d, 1 + (seen >> 31), pe);
}

__global__ void add_each(unsigned* d, int pe) {
  nvshmem_uint_atomic_add(d + 8 * thread_number(), 1, pe);
  nvshmem_quiet();
}

__global__ void put_each(unsigned* d, const unsigned* s, int pe) {
  nvshmem_uint_p(d + 8 * thread_number(), s[8 * thread_number()], pe);
  nvshmem_quiet();
}

// As an expert dispatch does: each warp sends one token of 7 KiB, and adds to one counter.
__global__ void tokens(unsigned* d, const unsigned* s, uint64_t* f, int pe) {
  const size_t at = thread_number() / 32 * kToken;
  nvshmemx_uint_put_signal_nbi_warp(d + at, s + at, kToken, f, 1, NVSHMEM_SIGNAL_ADD, pe);
}

__global__ void barriers(int n) {
  for (int i = 0; i < n; ++i) nvshmemx_barrier_all_block();
}

// Times `body`, which performs `ops` operations. PE `checker` then compares dst[0, checked) with
// `expect`.
template <class Body, class Expect>
static void row(const std::string& name, int ops, Body body, int checker, size_t checked,
                Expect expect) {
  if (!wanted(name)) return;
  const auto reset = [] {
    CHECK(cudaMemsetAsync(dst, 0, kWords * sizeof *dst, stream));
    CHECK(cudaMemsetAsync(flag, 0, sizeof *flag, stream));
    synchronize(stream);
  };
  const auto timed = [=] {
    body();
    synchronize(stream);
  };
  const double us = median_us(7, reset, timed, [] {
    nvshmemx_barrier_all_on_stream(stream);
    synchronize(stream);
  });
  if (me == checker) check_data(name, dst, checked, stream, expect);
  report(name, us / ops);
}

int main(int argc, char** argv) {
  row_patterns.assign(argv + 1, argv + argc);
  init_on_gpu();
  require_pes(nvshmem_n_pes() == 4, "4");
  me = nvshmem_my_pe();
  CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  flag = static_cast<uint64_t*>(nvshmem_calloc(1, sizeof *flag));
  src = static_cast<unsigned*>(nvshmem_malloc(kWords * sizeof *src));
  dst = static_cast<unsigned*>(nvshmem_malloc(kWords * sizeof *dst));
  unsigned* plain;  // Not symmetric, as a framework's tensors are.
  CHECK(cudaMalloc(&plain, kWords * sizeof *plain));
  nvshmemx_buffer_register(plain, kWords * sizeof *plain);
  fill_pattern<<<64, 256, 0, stream>>>(src, kWords, me);
  fill_pattern<<<64, 256, 0, stream>>>(plain, kWords, me);
  constexpr int n = 200;
  auto from_0 = [](size_t i) { return pattern(0, i); };
  auto on_0 = [](auto launch) {
    return [=] {
      if (me == 0) launch();
    };
  };

  for (const int pe : {kNear, kFar}) {
    const std::string side = pe == kNear ? "near." : "far.";
    row(
        side + "put_signal_add_half_trip", 2 * n,
        [=] { ping_pong<<<1, 1, 0, stream>>>(dst, src, flag, pe, n); }, pe, 2, from_0);
    row(side + "fetch_add", n, on_0([=] { fetch_add<<<1, 1, 0, stream>>>(dst, pe, n); }), pe, 1,
        [](size_t) { return unsigned{n}; });
    row(side + "8192_adds", 1, on_0([=] { add_each<<<kThreads / 256, 256, 0, stream>>>(dst, pe); }),
        pe, 8 * kThreads, [](size_t i) { return i % 8 ? 0u : 1u; });
    row(side + "8192_puts.4", 1,
        on_0([=] { put_each<<<kThreads / 256, 256, 0, stream>>>(dst, src, pe); }), pe, 8 * kThreads,
        [](size_t i) { return i % 8 ? 0 : pattern(0, i); });
    row(side + "1024_tokens.7K", 1, on_0([=] {
          tokens<<<kTokens / 8, 256, 0, stream>>>(dst, src, flag, pe);
          nvshmemx_quiet_on_stream(stream);
        }),
        pe, kTokens * kToken, from_0);
    for (unsigned* from : {src, plain})
      row(side + (from == src ? "put.16M" : "put.16M.registered_buffer"), 1, on_0([=] {
            nvshmemx_uint_put_on_stream(dst, from, kWords, pe, stream);
            nvshmemx_quiet_on_stream(stream);
          }),
          pe, kWords, from_0);
  }
  row(
      "all.barrier", n, [=] { barriers<<<1, 256, 0, stream>>>(n); }, 0, 0, from_0);
  for (const size_t words : {size_t{1024}, kWords}) {
    const int k = words == kWords ? 1 : 50;
    const size_t part = words / 4;
    const std::string size = size_name(words * sizeof *src);
    row(
        "all.allreduce." + size, k,
        [=] {
          for (int i = 0; i < k; ++i)
            nvshmemx_uint_sum_reduce_on_stream(NVSHMEM_TEAM_WORLD, dst, src, words, stream);
        },
        3, words, [](size_t i) { return pattern_sum(4, i); });
    row(
        "all.alltoall." + size, k,
        [=] {
          for (int i = 0; i < k; ++i)
            nvshmemx_uint_alltoall_on_stream(NVSHMEM_TEAM_WORLD, dst, src, part, stream);
        },
        3, words, [=](size_t i) { return pattern(i / part, 3 * part + i % part); });
  }
  nvshmemx_buffer_unregister(plain);
  nvshmem_free(dst);
  nvshmem_free(src);
  nvshmem_free(flag);
  nvshmem_finalize();
  return wrong_data;
}
