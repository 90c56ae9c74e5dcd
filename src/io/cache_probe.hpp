#pragma once

#include "io/file.hpp"

namespace oneside::io {

/// Tells which parts of a range of a file are in the page cache. Any thread may ask.
class CacheProbe {
 public:
  /// The range lies within the file.
  CacheProbe(File& file, size_t offset, size_t bytes);
  CacheProbe(const CacheProbe&) = delete;
  CacheProbe& operator=(const CacheProbe&) = delete;
  ~CacheProbe();

  /// Whether most of this part would come from the disk. False where the kernel will not say.
  bool is_cold(size_t offset, size_t bytes) const;

 private:
  bool sample_is_cold(size_t offset, size_t bytes) const;

  File& file_;
  size_t first_;
  size_t length_;
  char* view_ = nullptr;  ///< Of the range, never touched; null if mincore cannot be believed.
};

}  // namespace oneside::io
