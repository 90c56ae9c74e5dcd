// The reads and writes that block.

#include "api/cufile/endpoints.hpp"

#include "api/cufile/driver.hpp"

namespace oneside::cufile {

using io::Direction;

Endpoints::Endpoints(CUfileHandle_t handle, const void* buffer, Direction direction)
    : direction_(direction) {
  require(handle != nullptr && buffer != nullptr);
  buffer_ = io::locate(buffer);
  Driver driver;
  const auto found = driver.registry().handles.find(handle);
  require(found != driver.registry().handles.end(), CU_FILE_HANDLE_NOT_REGISTERED);
  file_ = found->second.file;
  const auto& buffers = driver.registry().buffers;
  if (const auto known = buffers.find(buffer); known != buffers.end()) registered_ = known->second;
}

io::Request Endpoints::request(size_t size, off_t file_offset, off_t buffer_offset) const {
  require(file_offset >= 0 && buffer_offset >= 0);
  require(size <= static_cast<size_t>(INT64_MAX - std::max(file_offset, buffer_offset)));
  require(buffer_offset + size <= registered_, CU_FILE_INVALID_MAPPING_RANGE);
  require(buffer_offset + size <= buffer_.room, CU_FILE_CUDA_POINTER_RANGE_ERROR);
  return {file_, direction_, buffer_ + buffer_offset, size, static_cast<size_t>(file_offset)};
}

namespace {

ssize_t transfer(const char* call, Direction direction, CUfileHandle_t handle, const void* buffer,
                 size_t size, off_t file_offset, off_t buffer_offset) noexcept {
  io::IoResult outcome;
  outcome.failure = io::failure_of([&] {
    const Endpoints ends(handle, buffer, direction);
    io::Request request = ends.request(size, file_offset, buffer_offset);
    io::await_earlier_copies(request.memory);
    outcome.bytes = io::perform(std::move(request));
  });
  return result_of(call, outcome);
}

}  // namespace
}  // namespace oneside::cufile

using namespace oneside::cufile;

ssize_t cuFileRead(CUfileHandle_t handle, void* buffer, size_t size, off_t file_offset,
                   off_t buffer_offset) {
  return transfer(__func__, Direction::read, handle, buffer, size, file_offset, buffer_offset);
}

ssize_t cuFileWrite(CUfileHandle_t handle, const void* buffer, size_t size, off_t file_offset,
                    off_t buffer_offset) {
  return transfer(__func__, Direction::write, handle, buffer, size, file_offset, buffer_offset);
}
