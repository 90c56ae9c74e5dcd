#pragma once

#include <cstddef>

namespace oneside::io {

/// The ONESIDE_FILE_* environment variables, as they were at first use.
struct Limits {
  Limits();

  /// Half of the pinned memory is for calls that block and batches, and half for stream calls.
  size_t pinned_half;
  size_t threads;
  bool bypass_cache;
  bool debug;
};

/// Throws for a bad value.
const Limits& limits();

}  // namespace oneside::io
