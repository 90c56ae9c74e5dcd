// Stream collectives through the NVSHMEM API, or with -DWITH_NCCL through NCCL. The NVSHMEM API
// then only starts the job and its samples, and each row is printed twice: for plain buffers, and
// with the word "windows" after its unit for symmetric windows.

#ifdef WITH_NCCL
#include <nccl.h>
#endif

#include "rows.cuh"

#define CHECK_STATUS(call) check_status(call, #call)

constexpr size_t kFloats = size_t{16} << 20;  // 64 MiB a buffer
enum Kind { kAllreduce, kReducescatter, kAllgather, kAlltoall };
constexpr const char* kNames[] = {"allreduce", "reducescatter", "allgather", "alltoall"};

struct Buffers {
  const char* unit;
  float* dst;
  float* src;
};

static int me, pes;
static cudaStream_t stream;

static void check_status(int status, const char* call) {
  if (status == 0) return;
  std::fprintf(stderr, "%s failed with status %d\n", call, status);
  nvshmem_global_exit(2);
}

#ifdef WITH_NCCL
constexpr size_t kBytes = kFloats * sizeof(float);
static ncclComm_t comm;

static std::vector<Buffers> set_up() {
  ncclUniqueId id;
  void* const shared_id = nvshmem_malloc(sizeof id);
  if (me == 0) {
    CHECK_STATUS(ncclGetUniqueId(&id));
    CHECK(cudaMemcpy(shared_id, &id, sizeof id, cudaMemcpyHostToDevice));
    CHECK(cudaDeviceSynchronize());
  }
  nvshmem_barrier_all();
  nvshmem_getmem(&id, shared_id, sizeof id, 0);
  CHECK_STATUS(ncclCommInitRank(&comm, pes, id, me));
  Buffers plain{"us"}, windows{"us windows"};
  for (float** buffer : {&plain.dst, &plain.src}) CHECK(cudaMalloc(buffer, kBytes));
  for (float** buffer : {&windows.dst, &windows.src}) {
    ncclWindow_t window;
    CHECK_STATUS(ncclMemAlloc(reinterpret_cast<void**>(buffer), kBytes));
    CHECK_STATUS(ncclCommWindowRegister(comm, *buffer, kBytes, &window, NCCL_WIN_COLL_SYMMETRIC));
  }
  return {plain, windows};
}

static int enqueue(Kind kind, float* d, const float* s, size_t floats) {
  const size_t part = floats / pes;
  switch (kind) {
    case kAllreduce: return ncclAllReduce(s, d, floats, ncclFloat, ncclSum, comm, stream);
    case kReducescatter: return ncclReduceScatter(s, d, part, ncclFloat, ncclSum, comm, stream);
    case kAllgather: return ncclAllGather(s, d, part, ncclFloat, comm, stream);
    default: return ncclAlltoAll(s, d, part, ncclFloat, comm, stream);
  }
}
#else
static std::vector<Buffers> set_up() {
  return {{"us", symmetric<float>(kFloats), symmetric<float>(kFloats)}};
}

static int enqueue(Kind kind, float* d, const float* s, size_t floats) {
  const size_t part = floats / pes;
  const nvshmem_team_t all = NVSHMEM_TEAM_WORLD;
  switch (kind) {
    case kAllreduce: return nvshmemx_float_sum_reduce_on_stream(all, d, s, floats, stream);
    case kReducescatter: return nvshmemx_float_sum_reducescatter_on_stream(all, d, s, part, stream);
    case kAllgather: return nvshmemx_float_fcollect_on_stream(all, d, s, part, stream);
    default: return nvshmemx_float_alltoall_on_stream(all, d, s, part, stream);
  }
}
#endif

static int expected(Kind kind, size_t i, size_t part) {
  if (kind == kAllgather) return pattern(i / part, i % part);
  if (kind == kAlltoall) return pattern(i / part, me * part + i % part);
  return pattern_sum(pes, kind == kAllreduce ? i : me * part + i);
}

static void row(Kind kind, const Buffers& buffers, size_t floats) {
  const std::string name = kNames[kind] + ("." + size_name(floats * sizeof(float)));
  if (!wanted(name)) return;
  const int calls = floats > 1 << 20 ? 5 : 100;
  CHECK(cudaMemsetAsync(buffers.dst, 0, floats * sizeof(float), stream));
  synchronize(stream);
  const auto timed = [&] {
    for (int i = 0; i < calls; ++i) CHECK_STATUS(enqueue(kind, buffers.dst, buffers.src, floats));
    CHECK(cudaStreamSynchronize(stream));
  };
  const double us = median_us(
      5, [] {}, timed, [] {});
  const size_t part = floats / pes;
  const size_t written = kind == kAllreduce ? floats : kind == kReducescatter ? part : part * pes;
  check_data(
      name, buffers.dst, written, stream, [=](size_t i) { return expected(kind, i, part); }, 61);
  report(name, us / calls, buffers.unit);
}

int main(int argc, char** argv) {
  row_patterns.assign(argv + 1, argv + argc);
  init_on_gpu();
  me = nvshmem_my_pe();
  pes = nvshmem_n_pes();
  CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  const std::vector<Buffers> all = set_up();
  for (const Buffers& buffers : all) fill_pattern<<<64, 256, 0, stream>>>(buffers.src, kFloats, me);
  for (const Kind kind : {kAllreduce, kReducescatter, kAllgather, kAlltoall})
    for (const size_t kib : {4, 64, 1024, 8192, 65536})
      for (const Buffers& buffers : all) row(kind, buffers, kib * 1024 / sizeof(float));
  nvshmem_barrier_all();
#ifdef WITH_NCCL
  ncclCommDestroy(comm);
#endif
  nvshmem_finalize();
  return wrong_data;
}
