// Stream collectives through the NVSHMEM API, or with -DWITH_NCCL through NCCL. The NVSHMEM API
// then only starts the job and its samples, and each row is printed twice: for plain buffers, and
// with the word "windows" after its unit for symmetric windows.

#ifdef WITH_NCCL
#include <nccl.h>
#endif

#include "collective_rows.cuh"

#define CHECK_STATUS(call) check_status(call, #call)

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

int main(int argc, char** argv) {
  start_job(argc, argv);
  run_rows(set_up(), {4, 64, 1024, 8192, 65536},
           [](Kind kind, float* d, const float* s, size_t floats) {
             CHECK_STATUS(enqueue(kind, d, s, floats));
           });
#ifdef WITH_NCCL
  ncclCommDestroy(comm);
#endif
  nvshmem_finalize();
  return wrong_data;
}
