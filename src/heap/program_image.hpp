#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace oneside {

/// Where the executable lies in this process. Shared libraries are no part of it.
class ProgramImage {
 public:
  /// Whole pages.
  struct Part {
    char* begin;
    size_t bytes;
    size_t loaded_bytes;  ///< These came from the file; the rest began as zeros.
    int protection;
  };

  ProgramImage();

  /// In order, from the first part that stays writable to the last. Most programs have one.
  const std::vector<Part>& variables() const { return variables_; }
  char* variables_begin() const { return variables_.empty() ? nullptr : variables_.front().begin; }
  size_t variables_bytes() const {
    if (variables_.empty()) return 0;
    return variables_.back().begin + variables_.back().bytes - variables_begin();
  }

  bool is_constant(const void* address, size_t bytes) const;

 private:
  struct Range {
    uintptr_t begin;
    size_t bytes;
  };

  std::vector<Part> variables_;
  std::vector<Range> constants_;
};

}  // namespace oneside
