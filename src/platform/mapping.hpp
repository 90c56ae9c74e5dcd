#pragma once

#include <cstddef>
#include <utility>

#include "platform/descriptor.hpp"

namespace oneside {

size_t page_size();

/// A file of zeros that has no name on any disk and takes memory only as it is touched.
Descriptor create_memory_file(const char* label, size_t bytes);

/// Owns a shared, writable mapping of a file, or none.
class Mapping {
 public:
  Mapping() = default;
  /// Maps the first `bytes` of `file` at a multiple of `alignment`, a power of two.
  Mapping(const Descriptor& file, size_t bytes, size_t alignment = 1);
  Mapping(Mapping&& other) noexcept
      : data_(std::exchange(other.data_, nullptr)), size_(std::exchange(other.size_, 0)) {}
  Mapping& operator=(Mapping other) noexcept {
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
    return *this;
  }
  ~Mapping();

  char* data() const { return data_; }
  size_t size() const { return size_; }

 private:
  char* data_ = nullptr;
  size_t size_ = 0;
};

}  // namespace oneside
