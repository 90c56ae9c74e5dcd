#pragma once

#include <string>

#include "launch/mps.hpp"

namespace oneside {

inline constexpr const char* kShareVariable = "CUDA_MPS_ACTIVE_THREAD_PERCENTAGE";

/// A GPU and the PEs that are to share it.
struct SharedGpu {
  int ordinal;
  int sm_count;
  /// Tells it from any other GPU, and from itself under another driver. It is part of a file's
  /// name.
  std::string identity;
  int clients;
};

/// The largest percentage of `gpu` with which all its clients can fill their shares at the same
/// time, or 0 if there is none.
///
/// MPS cuts a share from a GPU's clusters of SMs, which differ from one GPU to the next, so no
/// formula gives this: an H100 has 132, and takes five shares of 16 but not of 18. The shares are
/// tried, and the answer is kept in the user's cache. Throws if a client cannot start, or once
/// `interrupt` is readable.
int largest_share(const Mps& mps, const SharedGpu& gpu, int interrupt);

}  // namespace oneside
