#pragma once

#include "api/cufile/status.hpp"

namespace oneside::cufile {

/// The file and the buffer of a read or a write, as they were when the program made the call.
class Endpoints {
 public:
  Endpoints(CUfileHandle_t handle, const void* buffer, io::Direction direction);

  const io::BufferRef& buffer() const { return buffer_; }

  /// Checks the numbers. It takes no lock and does not call CUDA.
  io::Request request(size_t size, off_t file_offset, off_t buffer_offset) const;

 private:
  std::shared_ptr<io::File> file_;
  io::BufferRef buffer_;
  size_t registered_ = SIZE_MAX;
  io::Direction direction_;
};

}  // namespace oneside::cufile
