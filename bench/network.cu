// Two PEs' speeds through the network from kernels.

#include <ctime>
#include <thread>

#include "rows.cuh"

constexpr size_t kBytes = 1 << 20;

__global__ void ping_pong(long* word, long first, long rounds) {
  const int me = nvshmem_my_pe();
  for (long round = first; round < first + rounds; ++round) {
    if (me == 1) nvshmem_long_wait_until(word, NVSHMEM_CMP_EQ, round);
    nvshmem_long_p(word, round, 1 - me);
    if (me == 0) nvshmem_long_wait_until(word, NVSHMEM_CMP_EQ, round);
  }
}

__global__ void fetch_add(long* word, long, long rounds) {
  for (long round = 0; round < rounds && nvshmem_my_pe() == 0; ++round) {
    nvshmem_long_atomic_fetch_add(word, 1, 1);
  }
}

__global__ void stream(long* buffer, long, long rounds) {
  for (long round = 0; round < rounds && nvshmem_my_pe() == 0; ++round) {
    nvshmem_putmem_nbi(buffer, buffer, kBytes, 1);
  }
  nvshmem_quiet();
}

__global__ void barrier(long*, long, long rounds) {
  for (long round = 0; round < rounds; ++round) nvshmem_barrier_all();
}

__global__ void await_signal(uint64_t* signal, uint64_t value) {
  nvshmem_signal_wait_until(signal, NVSHMEM_CMP_EQ, value);
}

/// The mean seconds for PE 0's host to put `bytes` and a signal to PE 1, while that runs a kernel,
/// and to hear that they have arrived.
double timed_from_host(long* buffer, size_t bytes) {
  constexpr uint64_t kRounds = 100;
  auto* const signal = static_cast<uint64_t*>(nvshmem_calloc(1, sizeof(uint64_t)));
  if (nvshmem_my_pe() == 1) await_signal<<<1, 1>>>(signal, kRounds);
  std::this_thread::sleep_for(std::chrono::milliseconds(3));
  const auto start = std::chrono::steady_clock::now();
  for (uint64_t round = 1; round <= kRounds && nvshmem_my_pe() == 0; ++round) {
    nvshmem_putmem_signal_nbi(buffer, buffer, bytes, signal, round, NVSHMEM_SIGNAL_SET, 1);
    nvshmem_quiet();
  }
  const std::chrono::duration<double> took = std::chrono::steady_clock::now() - start;
  cudaDeviceSynchronize();
  nvshmem_free(signal);
  return took.count() / kRounds;
}

/// The mean seconds of a round, after a tenth as many to warm up.
double timed(void (*kernel)(long*, long, long), long* buffer, long rounds) {
  std::chrono::duration<double> took{};
  for (const long count : {rounds / 10, rounds}) {
    nvshmem_barrier_all();
    const auto start = std::chrono::steady_clock::now();
    kernel<<<1, 1>>>(buffer, 10 * count, count);
    if (cudaDeviceSynchronize() != cudaSuccess) nvshmem_global_exit(1);
    took = std::chrono::steady_clock::now() - start;
  }
  return took.count() / static_cast<double>(rounds);
}

double idle_percent() {
  std::this_thread::sleep_for(std::chrono::milliseconds(100));
  const std::clock_t before = std::clock();
  std::this_thread::sleep_for(std::chrono::seconds(1));
  return 100.0 * static_cast<double>(std::clock() - before) / CLOCKS_PER_SEC;
}

int main() {
  init_on_gpu();
  require_pes(nvshmem_n_pes() == 2, "2");
  auto* const buffer = static_cast<long*>(nvshmem_calloc(kBytes, 1));
  for (const size_t bytes : {8, 1001, 4096})
    report("host.put_signal_round_trip." + size_name(bytes), 1e6 * timed_from_host(buffer, bytes));
  report("device.put_half_trip", 1e6 * timed(ping_pong, buffer, 2000) / 2);
  report("device.fetch_add", 1e6 * timed(fetch_add, buffer, 2000));
  report("device.put.1M", 1 / timed(stream, buffer, 500), "MiB/s");
  report("device.barrier", 1e6 * timed(barrier, buffer, 1000));
  report("idle_cpu", idle_percent(), "%");
  nvshmem_finalize();
}
