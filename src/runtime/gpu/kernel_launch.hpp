#pragma once

#include "collectives/grid_inbox.hpp"
#include "oneside/primitives/collective.hpp"
#include "oneside/primitives/fifo.hpp"
#include "oneside/primitives/nic_state.hpp"
#include "oneside/primitives/transfer.hpp"
#include "oneside/primitives/update_queue.hpp"

// The arguments of the library's kernels; each kernel takes one of these, a Request, a Strided or a
// WaitSet.

namespace oneside {

/// The most threads in a block. At least three eighths of an SM's registers stay free for the
/// program.
inline constexpr unsigned kKernelThreads = 512;

struct NoArguments {};

struct AtomicLaunch {
  Atomic atomic;
  void* word;
  int distance;
  uint64_t* result;  ///< May be null.
};

struct CopyLaunch {
  char* to;
  const char* from;
  size_t bytes;
  bool lets_next_start;
};

struct PutSignalLaunch {
  void* to;
  const void* from;
  size_t bytes;
  Signal signal;
  int distance;
};

struct StridedPost {
  Strided strided;
  RequestKind kind;
  int pe;
};

struct NicTrialLaunch {
  NicState nic;
  uint64_t word;
  int pe;
};

struct MulticastTrialLaunch {
  char* words;
  int rank;
};

struct UpdateLaunch {
  UpdateQueue* queue;
  uint32_t number;
};

/// These sums are most of all reductions, and have kernels of their own. The one that has the rest
/// looks up the operator at each use.
#define ONESIDE_COMMON_SUMS(X) X(f16) X(bf16) X(f32) X(f64) X(u32) X(u64)

inline constexpr int kLLCollective = -1;

/// What the host has worked out for the unrolled loops, so that their first loads wait for nothing.
struct UnrolledCall {
  static constexpr int kMostMembers = 8;

  int members = 0;  ///< 0 if those loops cannot serve the call.
  int rank = 0;
  size_t first = 0;        ///< The byte of the source at which this member's slice begins.
  unsigned vectors = 0;    ///< Of that slice, or of one block if the collective only moves data.
  unsigned per_block = 0;  ///< Of those.

  /// They serve whole vectors in one phase, among a few members that all send. The buffers that
  /// peers touch must have the heap's `stride`.
  static ONESIDE_INLINE bool serves(const Collective& call, int members, int64_t stride) {
    return members <= kMostMembers && call.kind != CollectiveKind::broadcast &&
           (call.kind == CollectiveKind::reducescatter || call.dest.stride == stride) &&
           (!call.reduces() || call.source.stride == stride) && phases_of(call, members) == 1 &&
           call.bytes <= UINT32_MAX &&
           (address_of(call.dest.local) | address_of(call.source.local) | call.bytes) % 16 == 0;
  }

  static ONESIDE_INLINE UnrolledCall of(const Collective& call, const Members& members,
                                        unsigned blocks) {
    const Span slice = call.kind == CollectiveKind::allreduce
                           ? part_of(call.bytes, members.rank, members.size)
                           : Span{members.rank * call.bytes, call.bytes};
    const auto in_vectors = [](size_t bytes) { return static_cast<unsigned>(bytes / 16); };
    return {members.size, members.rank, slice.begin, in_vectors(slice.size),
            in_vectors(part_of(slice.size, 0, blocks).size)};
  }
};

struct CollectiveLaunch {
  TeamArea* area;
  Collective call;
  int phase;                 ///< Of a large collective, or kLLCollective.
  unsigned blocks = 1;       ///< That share its work.
  uint32_t* done = nullptr;  ///< In pinned memory; set at the end of a call that moves no data.
  /// Not where a kernel that is made ready early could take the SMs that a peer still needs.
  bool lets_next_start = false;
  bool members_have_come = false;  ///< If so, a kernel before this has taken the opening step.
  bool takes_steps = true;         ///< If not, kernels on both sides take them. Never `_on_grid`.
  GridCall grid{};                 ///< What an `_on_grid` kernel tries before the first phase.
  UnrolledCall unrolled{};         ///< Only for such a kernel too.
};

/// A collective that spans islands.
struct WorkerLaunch {
  TeamArea* area;
  Collective call;
  int team;
  unsigned blocks;
};

}  // namespace oneside
