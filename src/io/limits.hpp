#pragma once

#include <cstddef>

namespace oneside::io {

/// The settings for files, as they were at the first use of any.
struct Limits {
  Limits();

  /// Half of the pinned memory is for calls that block and batches, and half for stream calls.
  size_t pinned_half;
  size_t threads;
  bool bypass_cache;
  bool debug;
};

/// Throws for a bad setting.
const Limits& limits();

}  // namespace oneside::io
