#pragma once

#include <functional>

#include "bench/file/digest.hpp"
#include "bench/file/report.hpp"
#include "bench/file/test_file.hpp"

namespace oneside::bench {

/// `oneside bench file`. Every PE makes one and runs it.
class FileBench {
 public:
  /// Throws Errc::invalid_argument on every PE if the plan cannot be carried out.
  FileBench(const Job& job, const Plan& plan, const Results& results);

  /// `show` is given the table, piece by piece.
  FileReport run(std::function<void(const std::string&)> show);

 private:
  void fill(Fill with) const;
  uint64_t digest() const;
  void sleeping_barrier() const;
  void load(int team) const;
  double time(int pes, const std::function<void()>& act) const;
  void add(FileReport::Row row);
  /// Times `act` on the first `pes`, and checks their buffers.
  void measure(std::string_view state, std::string_view method, int pes,
               const std::function<void()>& act);
  void make_file();

  const Job& job_;
  TestFile test_file_;
  size_t words_;
  Symmetric buffer_;
  FileReport report_;
  std::function<void(const std::string&)> show_;
  std::optional<uint64_t> expected_digest_;
};

}  // namespace oneside::bench
