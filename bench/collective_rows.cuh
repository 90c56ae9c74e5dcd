// The rows of stream collectives, whoever carries them out.
#pragma once

#include "rows.cuh"

constexpr size_t kFloats = size_t{16} << 20;  // 64 MiB a buffer
enum Kind { kAllreduce, kReducescatter, kAllgather, kAlltoall };
constexpr const char* kNames[] = {"allreduce", "reducescatter", "allgather", "alltoall"};

struct Buffers {
  const char* unit;
  float* dst;
  float* src;
};

inline int me, pes;
inline cudaStream_t stream;

inline int expected(Kind kind, size_t i, size_t part) {
  if (kind == kAllgather) return pattern(i / part, i % part);
  if (kind == kAlltoall) return pattern(i / part, me * part + i % part);
  return pattern_sum(pes, kind == kAllreduce ? i : me * part + i);
}

template <class Enqueue>
void row(Kind kind, const Buffers& buffers, size_t floats, Enqueue enqueue) {
  const std::string name = kNames[kind] + ("." + size_name(floats * sizeof(float)));
  if (!wanted(name)) return;
  const int calls = floats > 1 << 20 ? 5 : 100;
  CHECK(cudaMemsetAsync(buffers.dst, 0, floats * sizeof(float), stream));
  synchronize(stream);
  const auto timed = [&] {
    for (int i = 0; i < calls; ++i) enqueue(kind, buffers.dst, buffers.src, floats);
    CHECK(cudaStreamSynchronize(stream));
  };
  const double us = median_us(
      5, [] {}, timed, [] {});
  nvshmem_barrier_all();
  const size_t part = floats / pes;
  const size_t written = kind == kAllreduce ? floats : kind == kReducescatter ? part : part * pes;
  check_data(
      name, buffers.dst, written, stream, [=](size_t i) { return expected(kind, i, part); }, 61);
  report(name, us / calls, buffers.unit);
}

inline void start_job(int argc, char** argv) {
  row_patterns.assign(argv + 1, argv + argc);
  init_on_gpu();
  me = nvshmem_my_pe();
  pes = nvshmem_n_pes();
  CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
}

/// `enqueue(kind, dst, src, floats)` puts one collective on `stream`.
template <class Enqueue>
void run_rows(const std::vector<Buffers>& all, std::initializer_list<size_t> kibs,
              Enqueue enqueue) {
  for (const Buffers& buffers : all) fill_pattern<<<64, 256, 0, stream>>>(buffers.src, kFloats, me);
  for (const Kind kind : {kAllreduce, kReducescatter, kAllgather, kAlltoall})
    for (const size_t kib : kibs)
      for (const Buffers& buffers : all) row(kind, buffers, kib * 1024 / sizeof(float), enqueue);
  nvshmem_barrier_all();
}
