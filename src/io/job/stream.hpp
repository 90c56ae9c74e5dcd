#pragma once

#include <functional>

#include "io/transfer.hpp"

struct CUstream_st;

namespace oneside::io {

/// A transfer whose size and offsets are known only when its stream reaches it.
struct StreamCall {
  Direction direction;
  BufferRef buffer;
  size_t max_bytes;
  // Other threads call these, and neither may call CUDA.
  /// Gives a request within `buffer`, of at most `max_bytes`, or throws.
  std::function<Request()> request;
  /// Called before the stream goes on.
  std::function<void(IoResult)> done;
};

/// Makes ready for calls on `stream`, which would otherwise be done by the first.
void prepare_stream(CUstream_st* stream);

bool is_capturing(CUstream_st* stream);

/// Whether kernels on `stream` can reach `buffer`, or need not.
bool stream_reaches(CUstream_st* stream, const BufferRef& buffer);

/// Returns at once. With no stream, or no GPU, it returns when the default stream and then the call
/// have finished.
void enqueue(CUstream_st* stream, StreamCall call);

}  // namespace oneside::io
