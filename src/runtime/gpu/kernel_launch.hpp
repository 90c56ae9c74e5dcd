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

struct CollectiveLaunch {
  TeamArea* area;
  Collective call;
  int phase;                 ///< Of a large collective, or kLLCollective.
  unsigned blocks = 1;       ///< That share its work.
  uint32_t* done = nullptr;  ///< In pinned memory; set at the end of a call that moves no data.
  /// Not where a kernel that is made ready early could take the SMs that a peer still needs.
  bool lets_next_start = false;
  bool members_have_come = false;  ///< If so, a kernel before this has taken the opening step.
  GridCall grid{};                 ///< What an `_on_grid` kernel tries before the first phase.
};

/// A collective that spans islands.
struct WorkerLaunch {
  TeamArea* area;
  Collective call;
  int team;
  unsigned blocks;
};

}  // namespace oneside
