#pragma once

#include "bench/results.hpp"

namespace oneside::bench {

/// What `oneside bench file` found.
struct FileReport {
  /// One timing of the whole file.
  struct Row {
    std::string_view state;  ///< "new", "cold" or "cached".
    std::string_view method;
    int pes;
    double seconds;
    size_t wrong;  ///< Buffers that did not then hold the file.
  };

  struct Ratio {
    std::string_view key;  ///< In JSON.
    std::string_view meaning;
    double value;
  };

  Results job;  ///< With no sections.
  std::string file{};
  size_t bytes = 0;
  std::vector<Row> rows{};
  std::vector<std::string> notes{};  ///< Why rows are missing.

  size_t wrong() const;
  /// Those for which both rows were measured.
  std::vector<Ratio> ratios() const;

  // As in output.hpp.
  std::string table_start() const;
  std::string table_row(const Row& row) const;
  std::string table_end() const;
  std::string json() const;
};

inline constexpr std::string_view kDiskMethod = "O_DIRECT";
inline constexpr std::string_view kPlainMethod = "read+copy";
inline constexpr std::string_view kReadMethod = "cuFileRead";
inline constexpr std::string_view kLoadMethod = "file_load";

}  // namespace oneside::bench
