#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace oneside {

/// A hash of the executable's build ID and the places of its segments; 0 if it has no build ID.
uint64_t hash_of_build_id();
/// A hash of the code and data that the executable loads, which takes reading them. Symbols,
/// debugging information and notes make no difference.
uint64_t hash_of_program();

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
  /// The constants that the loader has relocated, and that so differ from process to process.
  const Part& relocated() const { return relocated_; }

 private:
  struct Range {
    uintptr_t begin;
    size_t bytes;
  };

  std::vector<Part> variables_;
  std::vector<Range> constants_;
  Part relocated_{};
};

}  // namespace oneside
