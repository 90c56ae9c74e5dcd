// The common operations: in a kernel (device), enqueued by the host (stream) and blocking it
// (host).

#include "rows.cuh"

constexpr size_t kFloats = size_t{64} << 20;  // 256 MiB a buffer
static int me, npes;
static cudaStream_t stream;
static float *src, *dst;
static uint64_t* flag;

// A word takes up to half longer to reach if it lies in the far half of the GPU's L2 cache, which
// is a matter of chance. The rows that time single trips therefore visit so many places that this
// moves their mean by about 1%.
constexpr int kPlaces = 256, kTripsInAPlace = 128;
constexpr size_t kPlaceFloats = 17 << 10, kPlaceWords = kPlaceFloats / 2;

// PEs 0 and 1 bounce a signal, behind `floats` of payload when that is not zero.
__global__ void ping_pong(float* d, const float* s, size_t floats, uint64_t* f, int pe, int n) {
  if (pe > 1) return;
  for (int place = 0; place < kPlaces; ++place, d += kPlaceFloats, f += kPlaceWords) {
    for (int i = 1; i <= n; ++i) {
      if (pe == 1 && threadIdx.x == 0) nvshmem_signal_wait_until(f, NVSHMEM_CMP_GE, i);
      __syncthreads();
      if (floats)
        nvshmemx_float_put_signal_nbi_block(d, s, floats, f, i, NVSHMEM_SIGNAL_SET, 1 - pe);
      else
        nvshmemx_signal_op(f, i, NVSHMEM_SIGNAL_SET, 1 - pe);
      if (pe == 0 && threadIdx.x == 0) nvshmem_signal_wait_until(f, NVSHMEM_CMP_GE, i);
      __syncthreads();
    }
  }
}

__global__ void put_quiet(float* d, const float* s, int peer, int n) {
  for (int place = 0; place < kPlaces; ++place, d += kPlaceFloats) {
    for (int i = 0; i < n; ++i) {
      nvshmem_float_p(d, s[0], peer);
      nvshmem_quiet();
    }
  }
}

__global__ void fetch_add(uint64_t* f, int peer, int n) {
  uint64_t seen = 0;
  for (int place = 0; place < kPlaces; ++place, f += kPlaceWords) {
    for (int i = 0; i < n; ++i) seen = nvshmem_uint64_atomic_fetch_add(f, 1 + (seen >> 63), peer);
  }
}

__global__ void put_blocks(float* d, const float* s, size_t floats, int peer) {
  size_t part = floats / gridDim.x;
  nvshmemx_float_put_nbi_block(d + blockIdx.x * part, s + blockIdx.x * part, part, peer);
  __syncthreads();
  if (threadIdx.x == 0) nvshmem_quiet();
}

__global__ void barriers(int n) {
  for (int i = 0; i < n; ++i) nvshmemx_barrier_all_block();
}

__global__ void reductions(float* d, const float* s, size_t floats, int n) {
  for (int i = 0; i < n; ++i) nvshmemx_float_sum_reduce_block(NVSHMEM_TEAM_WORLD, d, s, floats);
}

// Untimed: new data every round, so a stale buffer, an early signal or a leaky barrier shows.
__global__ void changing(float* d, float* s, uint64_t* f, int pe, int pes, int n, int* bad) {
  const volatile float* got = d;
  for (int i = 1; i <= n; ++i) {
    const size_t floats = 1 + i * 37 % 1500;
    for (size_t j = threadIdx.x; j < floats; j += blockDim.x) s[j] = pattern(pe, i + j);
    __syncthreads();
    nvshmemx_float_put_signal_nbi_block(d, s, floats, f, i, NVSHMEM_SIGNAL_SET, (pe + 1) % pes);
    if (threadIdx.x == 0) nvshmem_signal_wait_until(f, NVSHMEM_CMP_GE, i);
    __syncthreads();
    for (size_t j = threadIdx.x; j < floats; j += blockDim.x)
      if (got[j] != pattern((pe + pes - 1) % pes, i + j)) atomicOr(bad, 1);
    nvshmemx_barrier_all_block();
    nvshmemx_float_sum_reduce_block(NVSHMEM_TEAM_WORLD, d, s, floats);
    for (size_t j = threadIdx.x; j < floats; j += blockDim.x) {
      float sum = 0;
      for (int p = 0; p < pes; ++p) sum += pattern(p, i + j);
      if (got[j] != sum) atomicOr(bad, 2);
    }
    if (threadIdx.x == 0) nvshmem_uint64_atomic_add(f + 1, 1, 0);
    nvshmemx_barrier_all_block();
    if (threadIdx.x == 0 && nvshmem_uint64_atomic_fetch(f + 1, 0) != uint64_t(i) * pes)
      atomicOr(bad, 4);
  }
}

// Times `body`, which performs `ops` operations, then compares dst[0, checked) with `expect`.
template <class Body, class Expect>
static void row(const std::string& name, int ops, Body body, size_t checked, Expect expect) {
  if (!wanted(name)) return;
  const auto reset = [=] {
    fill_pattern<<<64, 256, 0, stream>>>(dst, checked, -1);
    CHECK(cudaMemsetAsync(flag, 0, kPlaces * kPlaceWords * sizeof *flag, stream));
    synchronize(stream);
  };
  const auto timed = [=] {
    body();
    synchronize(stream);
  };
  // The host's time to launch varies more than the GPU's time, and those rows are short.
  const int samples = name.rfind("device", 0) == 0 ? 5 : 21;
  const double us = median_us(samples, reset, timed, nvshmem_barrier_all);
  check_data(name, dst, checked, stream, expect);
  report(name, us / ops);
}

template <class Body>
static void row(const std::string& name, int ops, Body body) {
  row(name, ops, body, 0, [](size_t) { return 0.f; });
}

template <class Op>
static auto repeat(int n, Op op) {
  return [=] {
    for (int i = 1; i <= n; ++i) op(i);
  };
}

static std::string bytes(size_t floats) { return size_name(floats * sizeof(float)); }

static void set_up() {
  // The context is made first, so that init's time is the library's alone.
  const char* local = getenv("LOCAL_RANK");
  if (local == nullptr) local = getenv("OMPI_COMM_WORLD_LOCAL_RANK");
  int gpus;
  CHECK(cudaGetDeviceCount(&gpus));
  CHECK(cudaSetDevice(local ? atoi(local) % gpus : 0));
  CHECK(cudaFree(nullptr));
  double start = now_us();
  nvshmem_init();
  me = nvshmem_my_pe();
  npes = nvshmem_n_pes();
  require_pes(npes >= 2, "2 or more");
  flag = static_cast<uint64_t*>(nvshmem_calloc(1, sizeof *flag));
  const float init_ms = (now_us() - start) / 1e3;
  size_t free_bytes, total;
  CHECK(cudaMemGetInfo(&free_bytes, &total));
  report("setup.gpu_memory_per_pe",
         double(total - free_bytes) / ((npes + gpus - 1) / gpus) / (1 << 20), "MiB");

  CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  src = static_cast<float*>(nvshmem_malloc(kFloats * sizeof(float)));
  dst = static_cast<float*>(nvshmem_malloc(kFloats * sizeof(float)));
  // The other PEs have also waited for the last to make its context.
  CHECK(cudaMemcpyAsync(src, &init_ms, sizeof init_ms, cudaMemcpyHostToDevice, stream));
  nvshmemx_float_min_reduce_on_stream(NVSHMEM_TEAM_WORLD, dst, src, 1, stream);
  report("setup.init_and_first_alloc", download(dst, 1, stream)[0], "ms");
  nvshmem_free(flag);
  flag = static_cast<uint64_t*>(nvshmem_calloc(kPlaces * kPlaceWords, sizeof *flag));
  fill_pattern<<<64, 256, 0, stream>>>(src, kFloats, me);
  CHECK(cudaStreamSynchronize(stream));
}

int main(int argc, char** argv) {
  row_patterns.assign(argv + 1, argv + argc);
  set_up();
  const int right = (me + 1) % npes, left = (me + npes - 1) % npes, n = 200, many = 10 * n;
  auto from_left = [=](size_t i) { return pattern(left, i); };
  auto from_partner = [](size_t i) { return me > 1 ? -1 : pattern(1 - me, i); };
  auto summed = [](size_t i) { return pattern_sum(npes, i); };

  const int trips = kPlaces * kTripsInAPlace;
  const auto bounce = [=](int threads, size_t floats) {
    return [=] {
      ping_pong<<<1, threads, 0, stream>>>(dst, src, floats, flag, me, kTripsInAPlace / 2);
    };
  };
  row("device.signal_half_trip", trips, bounce(1, 0));
  for (size_t f : {2, 1024, 16384})
    row("device.put_signal_half_trip." + bytes(f), trips, bounce(256, f), f, from_partner);
  row(
      "device.p_quiet", trips,
      [=] { put_quiet<<<1, 1, 0, stream>>>(dst, src, right, kTripsInAPlace); }, 1, from_left);
  row("device.fetch_add", trips,
      [=] { fetch_add<<<1, 1, 0, stream>>>(flag, right, kTripsInAPlace); });
  for (int blocks : {1, 8, 32})
    row(
        "device.put_256M.blocks" + std::to_string(blocks), 1,
        [=] { put_blocks<<<blocks, 256, 0, stream>>>(dst, src, kFloats, right); }, kFloats,
        from_left);
  row("device.barrier", many, [=] { barriers<<<1, 256, 0, stream>>>(many); });
  for (size_t f : {1, 1024, 65536})
    row(
        "device.allreduce." + bytes(f), n,
        [=] { reductions<<<1, 256, 0, stream>>>(dst, src, f, n); }, f, summed);

  row("stream.barrier", n, repeat(n, [](int) { nvshmemx_barrier_all_on_stream(stream); }));
  row("stream.put_signal_wait.4K", n,
      repeat(n,
             [=](int i) {
               nvshmemx_float_put_signal_on_stream(dst, src, 1024, flag, i, NVSHMEM_SIGNAL_SET,
                                                   right, stream);
               nvshmemx_signal_wait_until_on_stream(flag, NVSHMEM_CMP_GE, i, stream);
             }),
      1024, from_left);
  row(
      "stream.put.256M", 1,
      [=] {
        nvshmemx_float_put_on_stream(dst, src, kFloats, right, stream);
        nvshmemx_quiet_on_stream(stream);
      },
      kFloats, from_left);
  for (size_t f : {size_t{1024}, size_t{1} << 18, size_t{1} << 24}) {
    const int k = f > 1024 ? std::max(1, n / 50) : n;
    const size_t part = f / npes;
    row("stream.allreduce." + bytes(f), k,
        repeat(k,
               [=](int) {
                 nvshmemx_float_sum_reduce_on_stream(NVSHMEM_TEAM_WORLD, dst, src, f, stream);
               }),
        f, summed);
    row("stream.alltoall." + bytes(f), k,
        repeat(k,
               [=](int) {
                 nvshmemx_float_alltoall_on_stream(NVSHMEM_TEAM_WORLD, dst, src, part, stream);
               }),
        part * npes, [=](size_t i) { return pattern(i / part, me * part + i % part); });
    row("stream.fcollect." + bytes(f), k,
        repeat(k,
               [=](int) {
                 nvshmemx_float_fcollect_on_stream(NVSHMEM_TEAM_WORLD, dst, src, part, stream);
               }),
        part * npes, [=](size_t i) { return pattern(i / part, i % part); });
  }

  row("host.barrier", n, repeat(n, [](int) { nvshmem_barrier_all(); }));
  row("host.p_quiet", n,
      repeat(n,
             [=](int) {
               nvshmem_float_p(dst, pattern(me, 0), right);
               nvshmem_quiet();
             }),
      1, from_left);
  row("host.g", n,
      repeat(n, [=](int) { wrong_data |= nvshmem_float_g(src + 1, right) != pattern(right, 1); }));
  row("host.malloc_free.1M", n, repeat(n, [](int) { nvshmem_free(nvshmem_malloc(1 << 20)); }));

  if (wanted("changing_data")) {
    auto* counters = static_cast<uint64_t*>(nvshmem_calloc(3, sizeof(uint64_t)));
    int *on_gpu = reinterpret_cast<int*>(counters + 2), bad;
    changing<<<1, 256, 0, stream>>>(dst, src, counters, me, npes, many, on_gpu);
    CHECK(cudaStreamSynchronize(stream));
    CHECK(cudaMemcpy(&bad, on_gpu, sizeof bad, cudaMemcpyDeviceToHost));
    if (bad)
      fprintf(stderr, "PE %d: changing data was wrong (1 put, 2 sum, 4 atomic): %d\n", me, bad);
    wrong_data |= bad != 0;
    nvshmem_free(counters);
  }
  nvshmem_free(dst);
  nvshmem_free(src);
  nvshmem_free(flag);
  nvshmem_finalize();
  return wrong_data;
}
