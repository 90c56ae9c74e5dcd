// Dispatch and combine for a mixture-of-experts layer, at the shape of one decoding step.
//
// Each PE holds some tokens and some experts. Dispatch sends each token to the experts chosen for
// it, and leaves each expert's tokens packed as one matrix. Combine returns the experts' answers
// and sums them by weight. The host takes no part, so a CUDA graph can hold any number of rounds.
#pragma once

#include <cuda_bf16.h>
#include <nvshmem.h>
#include <nvshmemx.h>

namespace moe {

constexpr int kTokens = 128;  // On each PE.
constexpr int kExperts = 32;  // On each PE.
constexpr int kHidden = 7168;
constexpr int kTopK = 8;
constexpr int kRoutes = kTokens * kTopK;

constexpr int kWarps = 16;  // In a block that communicates; a warp carries one token at a time.
constexpr int kMostBlocks = kRoutes / kWarps;

/// As much of a token as one instruction loads.
struct alignas(16) Piece {
  static constexpr int kValues = 8;
  __nv_bfloat16 values[kValues];
};

struct Token {
  static constexpr int kPieces = kHidden / Piece::kValues;
  Piece pieces[kPieces];
};

/// One of a token's choices. Token t has routes t * kTopK and onwards.
struct Route {
  int expert;  ///< Lives on PE expert / kExperts.
  float weight;
};

struct Counters {
  int filled[2][kExperts];        ///< Slots taken at each expert, in even and in odd rounds.
  uint64_t dispatched, returned;  ///< Blocks, of all PEs and rounds, whose tokens have come.
};

/// One PE's buffers, all symmetric.
struct Layer {
  int me, n_pes;
  Token* input;    ///< [kTokens]
  Route* routes;   ///< [kRoutes]
  Token* inbox;    ///< [kExperts][capacity()]; the experts answer in place.
  int* senders;    ///< For each slot of `inbox`, PE * kRoutes + route.
  Token* answers;  ///< [kRoutes]
  Token* output;   ///< [kTokens]
  Counters* counters;

  /// Every token of the job may choose the same expert.
  __host__ __device__ int capacity() const { return n_pes * kTokens; }
};

/// Tells every PE that this block's puts have landed. The kernel then lasts until every block of
/// every PE has said the same: one thread waits, so blocks need not all be resident at once.
__device__ inline void finish_exchange(const Layer& layer, uint64_t* counter, int round) {
  __syncthreads();
  if (threadIdx.x != 0) return;
  nvshmem_quiet();
  for (int pe = 0; pe < layer.n_pes; ++pe) nvshmemx_signal_op(counter, 1, NVSHMEM_SIGNAL_ADD, pe);
  if (blockIdx.x != 0) return;
  nvshmem_signal_wait_until(counter, NVSHMEM_CMP_GE, (round + 1ULL) * gridDim.x * layer.n_pes);
}

__global__ void __launch_bounds__(kWarps * 32) send_to_experts(Layer layer, int round) {
  // No PE starts the next round before this one's answers, so its counts can be cleared now.
  if (blockIdx.x == 0 && threadIdx.x < kExperts) {
    layer.counters->filled[(round + 1) % 2][threadIdx.x] = 0;
  }
  const int warp = blockIdx.x * kWarps + threadIdx.x / 32;
  for (int route = warp; route < kRoutes; route += gridDim.x * kWarps) {
    const int pe = layer.routes[route].expert / kExperts;
    const int expert = layer.routes[route].expert % kExperts;
    int slot = expert * layer.capacity();
    if (threadIdx.x % 32 == 0) {
      slot += nvshmem_int_atomic_fetch_add(&layer.counters->filled[round % 2][expert], 1, pe);
      nvshmem_int_p(&layer.senders[slot], layer.me * kRoutes + route, pe);
    }
    slot = __shfl_sync(~0U, slot, 0);
    nvshmemx_putmem_nbi_warp(&layer.inbox[slot], &layer.input[route / kTopK], sizeof(Token), pe);
  }
  finish_exchange(layer, &layer.counters->dispatched, round);
}

__global__ void __launch_bounds__(kWarps * 32) send_answers(Layer layer, int round) {
  // Tokens are dealt to the warps across all the experts, so a popular expert holds nobody up.
  int position = blockIdx.x * kWarps + threadIdx.x / 32;
  for (int expert = 0; expert < kExperts; ++expert) {
    const int filled = layer.counters->filled[round % 2][expert];
    for (; position < filled; position += gridDim.x * kWarps) {
      const int slot = expert * layer.capacity() + position, sender = layer.senders[slot];
      nvshmemx_putmem_nbi_warp(&layer.answers[sender % kRoutes], &layer.inbox[slot], sizeof(Token),
                               sender / kRoutes);
    }
    position -= filled;
  }
  finish_exchange(layer, &layer.counters->returned, round);
}

/// One thread for each piece of each token.
__global__ void sum_answers(Layer layer) {
  const int token = blockIdx.y, piece = blockIdx.x * blockDim.x + threadIdx.x;
  float sums[Piece::kValues] = {};
#pragma unroll
  for (int k = 0; k < kTopK; ++k) {
    const Piece answer = layer.answers[token * kTopK + k].pieces[piece];
    const float weight = layer.routes[token * kTopK + k].weight;
    for (int i = 0; i < Piece::kValues; ++i) {
      sums[i] = fmaf(weight, __bfloat162float(answer.values[i]), sums[i]);
    }
  }
  Piece result;
  for (int i = 0; i < Piece::kValues; ++i) result.values[i] = __float2bfloat16(sums[i]);
  layer.output[token].pieces[piece] = result;
}

// Every PE calls these in turn, with rounds that count from 0 and always the same `blocks`.

inline void dispatch(const Layer& layer, int round, int blocks, cudaStream_t stream) {
  send_to_experts<<<blocks, kWarps * 32, 0, stream>>>(layer, round);
}

inline void combine(const Layer& layer, int round, int blocks, cudaStream_t stream) {
  constexpr int kThreads = 128;
  static_assert(Token::kPieces % kThreads == 0);
  send_answers<<<blocks, kWarps * 32, 0, stream>>>(layer, round);
  sum_answers<<<dim3(Token::kPieces / kThreads, kTokens), kThreads, 0, stream>>>(layer);
}

}  // namespace moe
