// A floor for the rows of collectives.cu: one kernel that waits for its peers once, and then moves
// each byte once. It has no fence, and ends without knowing that the peers are done with its
// buffers, so it is no collective that a program could use.

#include "collective_rows.cuh"

constexpr int kMostPes = 8;
constexpr unsigned kThreads = 512;
constexpr int kLineWords = 32;

struct Call {
  float4* dst[kMostPes];
  const float4* src[kMostPes];
  unsigned* arrivals[kMostPes];
  int me, pes;
  Kind kind;
  unsigned part;  ///< The vectors of one PE's block.
  unsigned step;
};

__device__ void meet(const Call& call) {
  const int pe = threadIdx.x;
  if (pe < call.pes && pe != call.me) {
    volatile unsigned* const theirs = call.arrivals[pe] + kLineWords * call.me;
    const volatile unsigned* const mine = call.arrivals[call.me] + kLineWords * pe;
    if (blockIdx.x == 0) *theirs = call.step;
    while (*mine < call.step) continue;
  }
  __syncthreads();
}

template <class Act>
__device__ void for_each_pe(const Call& call, Act act) {
#pragma unroll
  for (int pe = 0; pe < kMostPes; ++pe)
    if (pe < call.pes) act(pe);
}

__global__ void __launch_bounds__(kThreads) bare(const __grid_constant__ Call call) {
#if __CUDA_ARCH__ >= 900
  cudaGridDependencySynchronize();
#endif
  meet(call);
  const unsigned own = call.me * call.part;
  for (unsigned i = blockIdx.x * kThreads + threadIdx.x; i < call.part; i += gridDim.x * kThreads) {
    const unsigned from = (call.kind == kAllgather ? 0 : own) + i;
    float4 got[kMostPes];
    for_each_pe(call, [&](int pe) { got[pe] = __ldcg(call.src[pe] + from); });
    if (call.kind == kAllgather || call.kind == kAlltoall) {
      for_each_pe(call, [&](int pe) { call.dst[call.me][pe * call.part + i] = got[pe]; });
      continue;
    }
    float4 sum{};
    for_each_pe(call, [&](int pe) {
      sum = {sum.x + got[pe].x, sum.y + got[pe].y, sum.z + got[pe].z, sum.w + got[pe].w};
    });
    if (call.kind == kReducescatter) {
      call.dst[call.me][i] = sum;
    } else {
      for_each_pe(call, [&](int pe) { call.dst[pe][own + i] = sum; });
    }
  }
}

int main(int argc, char** argv) {
  start_job(argc, argv);
  require_pes(pes == 2 || pes == 4 || pes == 8, "2, 4 or 8");
  const Buffers buffers{"us", symmetric<float>(kFloats), symmetric<float>(kFloats)};
  void* const arrivals = nvshmem_calloc(kMostPes * kLineWords, sizeof(unsigned));
  Call call{};
  call.me = me;
  call.pes = pes;
  for (int pe = 0; pe < pes; ++pe) {
    call.dst[pe] = static_cast<float4*>(nvshmem_ptr(buffers.dst, pe));
    call.src[pe] = static_cast<float4*>(nvshmem_ptr(buffers.src, pe));
    call.arrivals[pe] = static_cast<unsigned*>(nvshmem_ptr(arrivals, pe));
    require_pes(call.arrivals[pe] != nullptr, "mapped");
  }
  int device = 0, sms = 0, major = 0;
  CHECK(cudaGetDevice(&device));
  CHECK(cudaDeviceGetAttribute(&sms, cudaDevAttrMultiProcessorCount, device));
  CHECK(cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, device));
  // As the library's kernels are launched: the stream leaves it to them to wait for the one before.
  cudaLaunchAttribute unserialized{cudaLaunchAttributeProgrammaticStreamSerialization};
  unserialized.val.programmaticStreamSerializationAllowed = major >= 9 ? 1 : 0;
  run_rows({buffers}, {64, 1024}, [&](Kind kind, float*, const float*, size_t floats) {
    call.kind = kind;
    call.part = floats / 4 / pes;
    ++call.step;
    const unsigned blocks = std::min<unsigned>(sms, (call.part + kThreads - 1) / kThreads);
    const cudaLaunchConfig_t config{blocks, kThreads, 0, stream, &unserialized, 1};
    CHECK(cudaLaunchKernelEx(&config, bare, call));
  });
  nvshmem_finalize();
  return wrong_data;
}
