#pragma once

#include <functional>

#include "io/transfer.hpp"

struct CUstream_st;

namespace oneside::files {

/// A transfer whose size and offsets are known only when its stream reaches it.
struct StreamCall {
  io::Direction direction;
  io::BufferRef buffer;
  size_t most_bytes;
  // Other threads call these, and neither may call CUDA.
  /// Gives a request within `buffer`, of at most `most_bytes`, or throws.
  std::function<io::Request()> request;
  /// Called before the stream goes on.
  std::function<void(io::Outcome)> done;
};

/// Makes ready for calls on `stream`, which would otherwise be done by the first.
void prepare_stream(CUstream_st* stream);

bool is_capturing(CUstream_st* stream);

/// Whether kernels on `stream` can reach `buffer`, or need not.
bool stream_reaches(CUstream_st* stream, const io::BufferRef& buffer);

/// Returns at once. With no stream, or no GPU, it returns when the default stream and then the call
/// have finished.
void enqueue(CUstream_st* stream, StreamCall call);

}  // namespace oneside::files
