// The Jacobi solver of jacobi.hpp on GPUs:  oneside run -n 2 jacobi 4096
//
// Halos are exchanged inside the kernel. The blocks for a slab's first and last rows wait for the
// neighbour's row, compute their own and send it, while all the other blocks get on with the rest.
#include "gpu.cuh"
#include "jacobi.hpp"

using namespace jacobi;

constexpr int kThreads = 256;

// The stencil is bound by memory, so it wants as many threads as an SM holds.
#if __CUDA_ARCH__ == 800 || __CUDA_ARCH__ == 900 || __CUDA_ARCH__ == 1000
#define RESIDENT_THREADS 2048
#else
#define RESIDENT_THREADS 1024
#endif

/// How many iterations' rows each neighbour has delivered.
struct Signals {
  uint64_t from_above, from_below;
};

/// One iteration, with one block for each row.
///
/// No barrier is needed. A neighbour signals only after it has read the halo that the next row sent
/// to it overwrites, so its signal also says that there is room.
__global__ void __launch_bounds__(kThreads, RESIDENT_THREADS / kThreads)
    relax(Slab slab, const float* from, float* to, Signals* signals, int iteration) {
  const int row = blockIdx.x == 0 ? slab.rows : blockIdx.x;  // The two outer rows start first.
  const bool top = row == 1 && slab.above != kNobody;
  const bool bottom = row == slab.rows && slab.below != kNobody;

  if (threadIdx.x == 0) {
    if (top) nvshmem_signal_wait_until(&signals->from_above, NVSHMEM_CMP_GE, iteration);
    if (bottom) nvshmem_signal_wait_until(&signals->from_below, NVSHMEM_CMP_GE, iteration);
  }
  __syncthreads();
  relax_row(slab, from, to, row, 1 + threadIdx.x, kThreads);
  __syncthreads();

  const float* const mine = to + row * slab.pitch;
  if (top) {
    nvshmemx_float_put_signal_block(to + slab.halo_above * slab.pitch, mine, slab.pitch,
                                    &signals->from_below, iteration + 1, NVSHMEM_SIGNAL_SET,
                                    slab.above);
  }
  if (bottom) {
    nvshmemx_float_put_signal_block(to, mine, slab.pitch, &signals->from_above, iteration + 1,
                                    NVSHMEM_SIGNAL_SET, slab.below);
  }
}

/// Raises `*largest` to the largest difference between two fields.
__global__ void measure_change(Slab slab, const float* a, const float* b, float* largest) {
  const float change = change_in_row(slab, a, b, 1 + blockIdx.x, 1 + threadIdx.x, kThreads);
  // Floats that are not negative have the order of their bits.
  if (change > *largest) atomicMax(reinterpret_cast<int*>(largest), __float_as_int(change));
}

__global__ void relax_alone(Slab plate, const float* from, float* to) {
  relax_row(plate, from, to, 1 + blockIdx.x, 1 + threadIdx.x, kThreads);
}

/// On one PE: fetches every slab of `result`, and solves the whole plate again alone.
int check(const Options& options, const Outcome& outcome, const float* result,
          cudaStream_t stream) {
  const Slab plate(options.size, 0, 1);
  float* memory = nullptr;
  if (cudaMalloc(&memory, (2 * plate.floats() + 1) * sizeof(float)) != cudaSuccess) {
    return complain(0, "jacobi: not enough memory for the serial solve; give a smaller size");
  }
  float *from = memory, *to = from + plate.floats(), *largest = to + plate.floats();

  for (int pe = 0; pe < std::min(nvshmem_n_pes(), plate.size); ++pe) {
    const Slab slab(options.size, pe, nvshmem_n_pes());
    nvshmemx_float_get_on_stream(to + (slab.rows_before + 1) * slab.pitch, result + slab.pitch,
                                 slab.rows * slab.pitch, pe, stream);
  }
  const std::vector<float> field = download(to, plate.floats(), stream);

  const std::vector<float> start = starting_field(plate);
  for (float* buffer : {from, to}) upload(buffer, start, stream);
  for (int i = 0; i < outcome.iterations; ++i, std::swap(from, to)) {
    relax_alone<<<plate.rows, kThreads, 0, stream>>>(plate, from, to);
  }
  upload(largest, {0.0F}, stream);
  measure_change<<<plate.rows, kThreads, 0, stream>>>(plate, from, to, largest);
  const std::vector<float> serial = download(from, plate.floats(), stream);
  const float serial_change = download(largest, 1, stream)[0];
  CHECK(cudaFree(memory));
  return conclude(options, field, outcome.change, serial, serial_change);
}

int solve(const Options& options) {
  const int me = nvshmem_my_pe(), n_pes = nvshmem_n_pes();
  if (!options.mistake.empty()) return complain(me, options.mistake);

  const Slab slab(options.size, me, n_pes);
  const size_t floats = Slab(options.size, 0, n_pes).floats();  // PE 0's slab is the largest.
  auto* const signals = symmetric<Signals>(1);
  auto* const change = symmetric<float>(2);  // This PE's, then the plate's.
  auto* const fields = symmetric<float>(2 * floats);
  if (!signals || !change || !fields) return complain(me, kTooLarge);

  cudaStream_t stream;
  CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  float *from = fields, *to = fields + floats;
  const std::vector<float> start = starting_field(slab);
  for (float* buffer : {from, to}) upload(buffer, start, stream);
  nvshmem_barrier_all();

  const Outcome outcome = iterate(options, me, n_pes, "GPUs", [&](int first, int end) {
    CHECK(cudaMemsetAsync(change, 0, sizeof(float), stream));
    for (int i = first; i < end; ++i, std::swap(from, to)) {
      if (slab.rows) relax<<<slab.rows, kThreads, 0, stream>>>(slab, from, to, signals, i);
    }
    if (slab.rows) measure_change<<<slab.rows, kThreads, 0, stream>>>(slab, from, to, change);
    nvshmemx_float_max_reduce_on_stream(NVSHMEM_TEAM_WORLD, change + 1, change, 1, stream);
    return download(change + 1, 1, stream)[0];
  });

  const int status = me == 0 ? check(options, outcome, from, stream) : 0;
  nvshmem_barrier_all();
  CHECK(cudaStreamDestroy(stream));
  nvshmem_free(fields);
  nvshmem_free(change);
  nvshmem_free(signals);
  return status;
}

int main(int argc, char** argv) {
  init_on_gpu();
  const int status = solve(Options(argc, argv));
  nvshmem_finalize();
  return status;
}
