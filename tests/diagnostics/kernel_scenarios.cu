// Scenarios in kernels and streams. It is built with ONESIDE_CHECK and without.

#include <unistd.h>

#include <csignal>

#include "diagnostics/scenario.hpp"

namespace scenario {
namespace {

constexpr uint64_t kRounds = 200;
constexpr size_t kWords = 1024;

void finish_kernels() { expect(cudaDeviceSynchronize() == cudaSuccess, "the kernel failed"); }

/// No program may run on with what a kernel left behind when the job ended.
void never_finish() {
  cudaDeviceSynchronize();
  expect(false, "ran on after its kernel left");
}

__global__ void wait_in(uint64_t* word, unsigned block, unsigned thread) {
  if (blockIdx.x == block && threadIdx.x == thread)
    nvshmem_signal_wait_until(word, NVSHMEM_CMP_GE, 5);
  __syncthreads();
}
__global__ void all_wait(uint64_t* word) { nvshmem_uint64_wait_until(word, NVSHMEM_CMP_EQ, 1); }
__global__ void barrier_in_block() { nvshmemx_barrier_all_block(); }
__global__ void barrier_in_each_warp() { nvshmemx_barrier_all_warp(); }
__global__ void exit_job(int status) { nvshmem_global_exit(status); }
__global__ void put_word(uint64_t* word, uint64_t value, int pe) {
  nvshmem_uint64_p(word, value, pe);
}
__global__ void broadcast(uint64_t* data, size_t count) {
  nvshmemx_uint64_broadcast_block(NVSHMEM_TEAM_WORLD, data, data, count, 0);
}
__global__ void alltoall(uint64_t* dest, const uint64_t* source, size_t count) {
  nvshmemx_uint64_alltoall_warp(NVSHMEM_TEAM_WORLD, dest, source, count);
}
__global__ void idle(unsigned milliseconds) {
  for (unsigned i = 0; i < 10 * milliseconds; ++i) __nanosleep(100000);
}

enum class Protocol { flag_after_put, one_counter, reuse_the_source };

__device__ void fill(uint64_t* data, uint64_t value) {
  for (size_t i = threadIdx.x; i < kWords; i += blockDim.x) data[i] = value;
  __syncthreads();
}

/// PE 0 sends to PE 1, which counts the rounds in which the last word was stale.
__global__ void send_rounds(Protocol protocol, bool correct, uint64_t* source, uint64_t* dest,
                            uint64_t* flag, uint64_t* stale) {
  const bool leader = threadIdx.x == 0;
  for (uint64_t round = 1; round <= kRounds; ++round) {
    if (nvshmem_my_pe() == 0) {
      fill(source, round);
      if (protocol == Protocol::one_counter) {
        for (int half = 0; half < 2; ++half) {
          nvshmemx_uint64_put_signal_nbi_block(dest + half * kWords, source, kWords, flag, 1,
                                               NVSHMEM_SIGNAL_ADD, 1);
          if (correct && leader) nvshmem_fence();
        }
      } else {
        nvshmemx_uint64_put_nbi_block(dest, source, kWords, 1);
        if (correct && leader) nvshmem_quiet();
        __syncthreads();
        if (protocol == Protocol::reuse_the_source) fill(source, 0);
        if (protocol == Protocol::reuse_the_source && leader) nvshmem_fence();
        if (leader) nvshmemx_signal_op(flag, 2 * round, NVSHMEM_SIGNAL_SET, 1);
      }
    } else if (leader) {
      nvshmem_signal_wait_until(flag, NVSHMEM_CMP_GE, 2 * round - 1);
      if (static_cast<volatile uint64_t*>(dest)[kWords - 1] != round) ++*stale;
    }
    nvshmemx_barrier_all_block();
  }
}

uint64_t stale_rounds(Protocol protocol, bool correct) {
  uint64_t* const source = words(kWords);
  uint64_t* const dest = words(2 * kWords);
  uint64_t* const flag = words();
  uint64_t* const stale = words();
  send_rounds<<<1, 64>>>(protocol, correct, source, dest, flag, stale);
  finish_kernels();
  nvshmem_barrier_all();
  return nvshmem_uint64_g(stale, 1);
}

/// Neither side calls anything that completes its put.
__global__ void ping_pong(volatile uint64_t* ball) {
  const int pe = nvshmem_my_pe();
  for (uint64_t round = 1; round <= 20; ++round) {
    if (pe == 0) nvshmem_uint64_p(const_cast<uint64_t*>(ball), round, 1);
    while (*ball != round) continue;
    if (pe == 1) nvshmem_uint64_p(const_cast<uint64_t*>(ball), round, 0);
  }
}

/// PE 1 does `deed` while the others spin in kernels.
template <class Deed>
void while_kernels_spin(Deed deed) {
  uint64_t* const word = words();
  if (me == 0) all_wait<<<4, 128>>>(word);
  if (me > 1) barrier_in_block<<<1, 64>>>();
  if (me == 1) {
    sleep_ms(300);
    mark_time();
    deed(word);
  }
  never_finish();
}

template <class Launch>
void on_pe_1(Launch launch) {
  if (me != 1) return;
  launch();
  never_finish();
}

}  // namespace

SCENARIO(killed) {
  while_kernels_spin([](uint64_t*) { std::raise(SIGKILL); });
}
SCENARIO(exit_3_while_spinning) {
  while_kernels_spin([](uint64_t* word) {
    all_wait<<<1, 32>>>(word);
    std::exit(3);
  });
}
SCENARIO(global_exit) {
  while_kernels_spin([](uint64_t*) { exit_job<<<1, 1>>>(static_cast<int>(argument)); });
}
SCENARIO(bad_pe) {
  while_kernels_spin([](uint64_t* word) { put_word<<<1, 1>>>(word, 1, n_pes); });
}

SCENARIO(wait_for_ever) {
  all_wait<<<2, 64>>>(words());
  std::printf("ready %d\n", ::getpid());
  std::fflush(stdout);
  never_finish();
}

SCENARIO(desert_barrier) {
  if (me == 0) std::exit(0);
  barrier_in_block<<<1, 64>>>();
  never_finish();
}

SCENARIO(reset_and_exit) {
  cudaDeviceReset();
  sleep_ms(400);
  std::printf("done\n");
  std::exit(0);
}

/// PE 0's signal comes early, and PE 1 then clears the word. PE 1 goes on into finalize.
SCENARIO(erased_signal) {
  uint64_t* const word = words(512) + 2;
  if (me == 0) nvshmemx_signal_op(word, 5, NVSHMEM_SIGNAL_SET, 1);
  nvshmem_barrier_all();
  if (me != 1) return;
  cudaMemset(word, 0, sizeof *word);
  wait_in<<<4, 64>>>(word, 3, 17);
}

SCENARIO(free_in_kernel_barrier) {
  uint64_t* const word = words();
  if (me == 1) nvshmem_free(word);
  barrier_in_block<<<1, 64>>>();
  never_finish();
}

SCENARIO(different_forms_and_counts) {
  uint64_t* const data = words();
  if (me == 0) broadcast<<<1, 64>>>(data, 1);
  if (me == 1) nvshmemx_uint64_broadcast_on_stream(NVSHMEM_TEAM_WORLD, data, data, 2, 0, nullptr);
  never_finish();
}

// These two take the count of words.

SCENARIO(different_forms_and_buffers) {
  uint64_t* const first = words(argument);
  uint64_t* const second = words(argument);
  if (me == 0) broadcast<<<1, 64>>>(first, argument);
  if (me == 1) {
    nvshmemx_uint64_broadcast_on_stream(NVSHMEM_TEAM_WORLD, second, second, argument, 0, nullptr);
  }
  never_finish();
}

SCENARIO(alltoall_in_place) {
  uint64_t* const data = words(n_pes * argument);
  alltoall<<<1, 32>>>(data, data, argument);
  never_finish();
}

SCENARIO(private_dest) {
  uint64_t* local = nullptr;
  cudaMalloc(&local, n_pes * sizeof *local);
  alltoall<<<1, 32>>>(local, words(), 1);
  never_finish();
}

/// Legal: PE 0 is in an allocation while its barrier is still queued behind a slow kernel.
SCENARIO(allocate_behind_a_slow_stream) {
  if (me == 0) {
    idle<<<1, 1>>>(2500);
    nvshmemx_barrier_all_on_stream(nullptr);
  } else {
    barrier_in_block<<<1, 64>>>();
    finish_kernels();
  }
  nvshmem_free(nvshmem_malloc(64));
}

// These need ONESIDE_CHECK and --check.

SCENARIO(overrun) {
  uint64_t* const data = words(64);
  words(64);
  on_pe_1([=] { put_word<<<1, 1>>>(data + 64, 1, 0); });
}

SCENARIO(use_after_free) {
  uint64_t* const data = words();
  nvshmem_free(data);
  words();
  on_pe_1([=] { put_word<<<1, 1>>>(data + 1, 1, 0); });
}

SCENARIO(not_symmetric) {
  uint64_t* local = nullptr;
  cudaMalloc(&local, sizeof *local);
  on_pe_1([=] { put_word<<<1, 1>>>(local, 1, 0); });
}

SCENARIO(two_warps_in_a_team) {
  if (me == 0) sleep_for_ever();
  on_pe_1([] { barrier_in_each_warp<<<1, 64>>>(); });
}

SCENARIO(orderings) {
  expect(stale_rounds(Protocol::flag_after_put, true) == 0, "a flag overtook a quiet");
  expect(stale_rounds(Protocol::one_counter, true) == 0, "a put overtook a fence");
  expect(stale_rounds(Protocol::reuse_the_source, true) == 0, "a source was read after quiet");
  expect(stale_rounds(Protocol::flag_after_put, false) > 0, "a missing fence did not show");
  expect(stale_rounds(Protocol::one_counter, false) > 0, "one counter for two puts did not show");
  expect(stale_rounds(Protocol::reuse_the_source, false) > 0, "a missing quiet did not show");
}

SCENARIO(progress) {
  uint64_t* const ball = words();
  ping_pong<<<1, 1>>>(ball);
  finish_kernels();
  // A put outlives its kernel, and a barrier on the stream completes it.
  for (uint64_t round = 1; round <= 20; ++round) {
    put_word<<<1, 1>>>(ball + 1, round, 1 - me);
    nvshmemx_barrier_all_on_stream(nullptr);
    finish_kernels();
    expect(nvshmem_uint64_g(ball + 1, me) == round, "a barrier left a put behind");
    nvshmem_barrier_all();
  }
}

// For the soak.
SCENARIO(busy) {
  uint64_t* const data = words(kWords);
  while (true) {
    for (int i = 0; i < 100; ++i) broadcast<<<1, 256>>>(data, kWords);
    finish_kernels();
  }
}

}  // namespace scenario

int main(int argc, char** argv) { return scenario::run(argc, argv); }
