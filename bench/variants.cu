// The cases beside the usual benchmark rows: odd sizes and alignments, get, warp scope, half and
// bfloat16, and the sizes at which algorithms change.

#include <functional>

#include "rows.cuh"

namespace {

constexpr size_t kKiB = 1024;
constexpr size_t kMiB = 1024 * kKiB;
constexpr size_t kBufferBytes = 33 * kMiB;
constexpr int kThreads = 256;
constexpr int kWarp = 32;
constexpr int kRounds = 100;

enum class Scope { warp, block, stream };

/// Small enough that a sum over 16 PEs is exact in bfloat16.
__device__ int value_at(int pe, size_t index) {
  return static_cast<int>((index * 7 + index / 13 + static_cast<size_t>(pe) * 5) % 17);
}

template <class T>
__global__ void fill(T* data, size_t count, int pe) {
  for (size_t i = blockIdx.x * kThreads + threadIdx.x; i < count; i += size_t{gridDim.x} * kThreads)
    data[i] = T(static_cast<float>(value_at(pe, i)));
}

/// Element i must be the sum, over `pes` PEs from `first_pe` on, of their element `first + i`.
struct Expected {
  size_t count;
  int first_pe;
  int pes = 1;
  size_t first = 0;
};

template <class T>
__global__ void count_wrong(const T* data, Expected expected, unsigned* wrong) {
  for (size_t i = blockIdx.x * kThreads + threadIdx.x; i < expected.count;
       i += size_t{gridDim.x} * kThreads) {
    int sum = 0;
    for (int pe = 0; pe < expected.pes; ++pe)
      sum += value_at(expected.first_pe + pe, expected.first + i);
    if (static_cast<float>(data[i]) != static_cast<float>(sum)) atomicAdd(wrong, 1);
  }
}

/// Each warp or block moves `rounds` pieces of `bytes`. No piece is read twice, since a get that
/// the first-level cache answers would say nothing about the way to the peer.
template <Scope S, bool Get>
__global__ void transfer(char* to, const char* from, size_t bytes, int pe, int rounds) {
  const size_t group =
      S == Scope::warp ? (blockIdx.x * blockDim.x + threadIdx.x) / kWarp : blockIdx.x;
  to += group * rounds * bytes;
  from += group * rounds * bytes;
  for (int round = 0; round < rounds; ++round, to += bytes, from += bytes) {
    if (Get && S == Scope::warp) nvshmemx_getmem_warp(to, from, bytes, pe);
    if (Get && S == Scope::block) nvshmemx_getmem_block(to, from, bytes, pe);
    if (!Get && S == Scope::warp) nvshmemx_putmem_warp(to, from, bytes, pe);
    if (!Get && S == Scope::block) nvshmemx_putmem_block(to, from, bytes, pe);
  }
}

__global__ void warp_barriers() {
  for (int round = 0; round < kRounds; ++round) nvshmemx_barrier_all_warp();
}

#define SUMS(name, T)                                                                    \
  __device__ void sum_in_block(T* to, const T* from, size_t count) {                     \
    nvshmemx_##name##_sum_reduce_block(NVSHMEM_TEAM_WORLD, to, from, count);             \
  }                                                                                      \
  void sum_on_stream(T* to, const T* from, size_t count, cudaStream_t stream) {          \
    nvshmemx_##name##_sum_reduce_on_stream(NVSHMEM_TEAM_WORLD, to, from, count, stream); \
  }
SUMS(float, float)
SUMS(half, half)
SUMS(bfloat16, __nv_bfloat16)
#undef SUMS

template <class T>
__global__ void block_sums(T* to, const T* from, size_t count, int rounds) {
  for (int round = 0; round < rounds; ++round) sum_in_block(to, from, count);
}

__global__ void warp_sums(float* to, const float* from, size_t count, int rounds) {
  for (int round = 0; round < rounds; ++round)
    nvshmemx_float_sum_reduce_warp(NVSHMEM_TEAM_WORLD, to, from, count);
}

/// Times rows on one stream and two symmetric buffers.
class Bench {
 public:
  Bench() { CHECK(cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking)); }

  /// `groups` warps or blocks move `bytes` each, from a source that starts `shift` bytes late.
  template <Scope S, bool Get>
  void copy(const std::string& name, size_t groups, size_t bytes, size_t shift = 0) {
    const int rounds = groups == 1 ? kRounds : 1;
    const size_t threads = groups * (S == Scope::warp ? kWarp : kThreads);
    const int next = (me_ + 1) % pes_;
    const int sender = Get ? next : (me_ + pes_ - 1) % pes_;
    row<char>(name, rounds, {{groups * rounds * bytes, sender, 1, shift}},
              [&](char* to, const char* from) {
                transfer<S, Get>
                    <<<(threads + kThreads - 1) / kThreads, std::min<size_t>(threads, kThreads), 0,
                       stream_>>>(to, from + shift, bytes, next, rounds);
              });
  }

  void warp_barrier() {
    row<char>("warp.barrier", kRounds, {},
              [&](char*, const char*) { warp_barriers<<<1, kWarp, 0, stream_>>>(); });
  }

  /// The source starts `shift` elements late.
  template <Scope S, class T = float>
  void allreduce(const std::string& name, size_t bytes, size_t shift = 0) {
    const size_t count = bytes / sizeof(T);
    const int rounds = rounds_for(bytes);
    row<T>(name, rounds, {{count, 0, pes_, shift}}, [&](T* to, const T* from) {
      if constexpr (S == Scope::warp) {
        warp_sums<<<1, kWarp, 0, stream_>>>(to, from + shift, count, rounds);
      } else if constexpr (S == Scope::block) {
        block_sums<<<1, kThreads, 0, stream_>>>(to, from + shift, count, rounds);
      } else {
        for (int i = 0; i < rounds; ++i) sum_on_stream(to, from + shift, count, stream_);
      }
    });
  }

  /// Each PE's block is `extra` bytes more than a multiple of 512.
  void alltoall(const std::string& name, size_t total, size_t extra) {
    const size_t bytes = total / pes_ / 512 * 512 + extra;
    std::vector<Expected> blocks;
    for (int pe = 0; pe < pes_; ++pe) blocks.push_back({bytes, pe, 1, me_ * bytes});
    const int rounds = rounds_for(total);
    row<char>(name, rounds, blocks, [&](char* to, const char* from) {
      for (int i = 0; i < rounds; ++i)
        nvshmemx_alltoallmem_on_stream(NVSHMEM_TEAM_WORLD, to, from, bytes, stream_);
    });
  }

  void broadcast(const std::string& name, size_t bytes) {
    const int rounds = rounds_for(bytes);
    row<char>(name, rounds, {{bytes, 0}}, [&](char* to, const char* from) {
      for (int i = 0; i < rounds; ++i)
        nvshmemx_broadcastmem_on_stream(NVSHMEM_TEAM_WORLD, to, from, bytes, 0, stream_);
    });
  }

 private:
  static int rounds_for(size_t bytes) {
    return static_cast<int>(std::clamp<size_t>(2 * kMiB / bytes, 4, kRounds));
  }

  /// Prints the median time of one of `body`'s `rounds`. Afterwards the destination must hold
  /// `parts`, one behind the other.
  template <class T>
  void row(const std::string& name, int rounds, const std::vector<Expected>& parts,
           const std::function<void(T* to, const T* from)>& body) {
    if (!wanted(name)) return;
    constexpr int kBlocks = 64;
    T* to = reinterpret_cast<T*>(dest_);
    T* const from = reinterpret_cast<T*>(source_);
    fill<<<kBlocks, kThreads, 0, stream_>>>(from, kBufferBytes / sizeof(T), me_);
    CHECK(cudaMemsetAsync(to, 0x55, kBufferBytes, stream_));
    CHECK(cudaMemsetAsync(wrong_, 0, sizeof *wrong_, stream_));
    CHECK(cudaStreamSynchronize(stream_));
    const auto timed = [&] {
      body(to, from);
      synchronize(stream_);
    };
    const double us = median_us(
        3, [] {}, timed, [] {});
    nvshmem_barrier_all();
    for (const Expected& part : parts) {
      count_wrong<<<kBlocks, kThreads, 0, stream_>>>(to, part, wrong_);
      to += part.count;
    }
    if (const unsigned wrong = download(wrong_, 1, stream_).front(); wrong != 0) {
      std::fprintf(stderr, "%s: %u elements are wrong on PE %d\n", name.c_str(), wrong, me_);
      wrong_data = true;
    }
    report(name, us / rounds);
  }

  int me_ = nvshmem_my_pe();
  int pes_ = nvshmem_n_pes();
  char* source_ = symmetric<char>(kBufferBytes);
  char* dest_ = symmetric<char>(kBufferBytes);
  unsigned* wrong_ = symmetric<unsigned>(1);
  cudaStream_t stream_ = nullptr;
};

/// Four blocks move 32 MiB, and one warp or block moves 4 KiB.
template <Scope S, bool Get>
void copies(Bench& bench, const std::string& name) {
  const size_t groups = S == Scope::warp ? 4 * kThreads / kWarp : 4;
  const size_t each = 32 * kMiB / groups;
  bench.copy<S, Get>(name + ".32M", groups, each);
  bench.copy<S, Get>(name + ".32M.odd", groups, each + 1);
  bench.copy<S, Get>(name + ".32M.shifted", groups, each, 1);
  bench.copy<S, Get>(name + ".4K", 1, 4 * kKiB);
  bench.copy<S, Get>(name + ".4K.odd", 1, 4 * kKiB - 1);
}

template <Scope S>
void allreduces(Bench& bench, const std::string& name, size_t bytes) {
  bench.allreduce<S>(name, bytes);
  bench.allreduce<S>(name + ".odd", bytes - sizeof(float));
  bench.allreduce<S>(name + ".shifted", bytes, 1);
  bench.allreduce<S, half>(name + ".half", bytes);
  bench.allreduce<S, __nv_bfloat16>(name + ".bfloat16", bytes);
}

void run_all() {
  Bench bench;
  copies<Scope::block, false>(bench, "block.put");
  copies<Scope::block, true>(bench, "block.get");
  copies<Scope::warp, false>(bench, "warp.put");
  copies<Scope::warp, true>(bench, "warp.get");
  bench.warp_barrier();
  bench.allreduce<Scope::warp>("warp.allreduce.4", sizeof(float));
  bench.allreduce<Scope::warp>("warp.allreduce.4K", 4 * kKiB);
  allreduces<Scope::block>(bench, "block.allreduce.4K", 4 * kKiB);
  allreduces<Scope::block>(bench, "block.allreduce.256K", 256 * kKiB);
  allreduces<Scope::stream>(bench, "stream.allreduce.16M", 16 * kMiB);
  for (const size_t kib : {6, 8, 12, 16, 24, 32})
    bench.allreduce<Scope::block>("block.allreduce." + std::to_string(kib) + "K", kib * kKiB);
  for (const size_t kib : {4, 8, 16, 32, 64})
    bench.allreduce<Scope::stream>("stream.allreduce." + std::to_string(kib) + "K", kib * kKiB);
  bench.alltoall("stream.alltoall.16M", 16 * kMiB, 0);
  bench.alltoall("stream.alltoall.16M.odd", 16 * kMiB, 1);
  for (const size_t mib : {1, 2, 4, 8, 16})
    bench.broadcast("stream.broadcast." + std::to_string(mib) + "M", mib * kMiB);
}

}  // namespace

int main(int argc, char** argv) {
  row_patterns.assign(argv + 1, argv + argc);
  init_on_gpu();
  run_all();
  nvshmem_finalize();
  return wrong_data;
}
