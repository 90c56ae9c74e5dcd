// What the GPU benchmarks share: choosing, timing, checking and printing rows. They use only the
// public NVSHMEM API, so one source builds against any implementation. PE 0 prints a line of
// "ROW VALUE UNIT" for each row, and a PE that finds wrong data exits with status 1.
#pragma once

#include <fnmatch.h>

#include <algorithm>
#include <chrono>
#include <string>
#include <vector>

#include "../examples/gpu.cuh"

/// The program's arguments: shell patterns for the starts of the rows to run, or with a leading ^,
/// to leave out.
inline std::vector<std::string> row_patterns;
inline bool wrong_data = false;

inline bool wanted(const std::string& row) {
  bool narrowed = false;
  bool included = false;
  for (const std::string& text : row_patterns) {
    const bool excludes = text[0] == '^';
    const bool matches = fnmatch((text.substr(excludes) + "*").c_str(), row.c_str(), 0) == 0;
    if (excludes && matches) return false;
    narrowed |= !excludes;
    included |= matches;
  }
  return included || !narrowed;
}

inline void require_pes(bool enough, const char* count) {
  if (enough) return;
  std::fprintf(stderr, "This benchmark needs %s PEs, not %d\n", count, nvshmem_n_pes());
  nvshmem_global_exit(2);
}

inline std::string size_name(size_t bytes) {
  if (bytes >> 20) return std::to_string(bytes >> 20) + "M";
  return bytes >> 10 ? std::to_string(bytes >> 10) + "K" : std::to_string(bytes);
}

inline void report(const std::string& row, double value, const char* unit = "us") {
  if (nvshmem_my_pe() == 0) std::printf("%-40s %12.4f %s\n", row.c_str(), value, unit);
  std::fflush(stdout);
}

inline double now_us() {
  const auto now = std::chrono::steady_clock::now().time_since_epoch();
  return std::chrono::duration<double, std::micro>(now).count();
}

inline void synchronize(cudaStream_t stream) {
  CHECK(cudaGetLastError());
  CHECK(cudaStreamSynchronize(stream));
}

/// The median time of `body` over `samples` calls, after one to warm up. All PEs enter it together.
/// `before` and `after` surround each call, untimed.
template <class Before, class Body, class After>
double median_us(int samples, Before before, Body body, After after) {
  std::vector<double> times;
  for (int sample = 0; sample <= samples; ++sample) {
    before();
    nvshmem_barrier_all();
    const double start = now_us();
    body();
    if (sample > 0) times.push_back(now_us() - start);
    after();
  }
  std::sort(times.begin(), times.end());
  return times[times.size() / 2];
}

/// Element `i` of PE `pe`'s source. Sums of these are exact in a float.
__host__ __device__ inline int pattern(int pe, size_t i) { return (i * 7 + pe * 13) % 251; }

inline int pattern_sum(int pes, size_t i) {
  int sum = 0;
  for (int pe = 0; pe < pes; ++pe) sum += pattern(pe, i);
  return sum;
}

/// A negative `pe` gives -1, which no pattern holds.
template <class T>
__global__ void fill_pattern(T* data, size_t count, int pe) {
  const size_t threads = gridDim.x * size_t{blockDim.x};
  for (size_t i = blockIdx.x * size_t{blockDim.x} + threadIdx.x; i < count; i += threads)
    data[i] = static_cast<T>(pe < 0 ? -1 : pattern(pe, i));
}

/// Compares every `stride`th of `count` elements on the GPU with `expect(index)`.
template <class T, class Expect>
void check_data(const std::string& row, const T* data, size_t count, cudaStream_t stream,
                Expect expect, size_t stride = 1) {
  if (count == 0) return;
  const std::vector<T> got = download(data, count, stream);
  for (size_t i = 0; i < count; i += stride) {
    if (got[i] == static_cast<T>(expect(i))) continue;
    std::fprintf(stderr, "%s: element %zu on PE %d is %g, not %g\n", row.c_str(), i,
                 nvshmem_my_pe(), static_cast<double>(got[i]), static_cast<double>(expect(i)));
    wrong_data = true;
    return;
  }
}
