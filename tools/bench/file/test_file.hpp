#pragma once

#include "bench/job.hpp"
#include "bench/plan.hpp"
#include "io/file.hpp"

namespace oneside::bench {

/// The file that is measured: the user's, which is only read, or a scratch file in the user's
/// directory. Everything here but the getters is collective.
class TestFile {
 public:
  /// Throws Errc::invalid_argument on every PE if the plan's path or size will not do.
  TestFile(const Job& job, const Plan& plan, const std::vector<Device>& devices);
  TestFile(const TestFile&) = delete;
  TestFile& operator=(const TestFile&) = delete;
  ~TestFile();

  size_t bytes() const { return bytes_; }
  bool is_scratch() const { return scratch_; }
  std::string description() const;
  const std::string& path() const { return path_; }

  /// Once the file exists. A scratch file then loses its name, so that nothing is left however the
  /// run ends, and path() reaches it through its descriptor.
  void open();
  io::File& file() const { return *file_; }

  /// Drops it from the page cache, and tells whether that worked.
  bool make_cold() const;

 private:
  const Job& job_;
  std::string given_;
  std::string path_;
  bool scratch_;
  size_t bytes_ = 0;
  std::shared_ptr<io::File> file_;
};

}  // namespace oneside::bench
