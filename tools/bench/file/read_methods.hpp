#pragma once

#include <cufile.h>

#include <string>

#include "bench/job.hpp"
#include "io/file.hpp"

namespace oneside::bench {

/// The methods by which one PE can read the first `bytes` of a file into `buffer`. Each throws
/// unless all arrive.
class ReadMethods {
 public:
  ReadMethods(const Job& job, io::File& file, char* buffer, size_t bytes);
  ReadMethods(const ReadMethods&) = delete;
  ReadMethods& operator=(const ReadMethods&) = delete;
  ~ReadMethods();

  /// What programs do without a library: read, and for a GPU cudaMemcpy, 64 MiB at a time.
  void read_and_copy();
  void read_blocking() const;
  void read_in_batch() const;
  void read_on_stream() const;

 private:
  void require_all(ssize_t result, const char* call) const;

  const Job& job_;
  io::File& file_;
  char* buffer_;
  size_t bytes_;
  std::vector<char> pageable_;
  CUfileHandle_t handle_ = nullptr;
  CUstream stream_ = nullptr;
};

/// Seconds that the disk would need for the first `bytes` of `file` at its best rate into host
/// memory. It tries O_DIRECT at three depths, each on a third of the bytes. Nothing if the file
/// system has no O_DIRECT.
std::optional<double> best_direct_time(io::File& file, size_t bytes);

}  // namespace oneside::bench
