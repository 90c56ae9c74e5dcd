#pragma once

#include <filesystem>

#include "io/file.hpp"

namespace oneside::io {

/// A new file that takes the place of a path all at once, or not at all. Until then it is a hidden
/// draft in the same directory, which other processes can fill. A symbolic link is followed.
///
/// A draft is locked while its maker lives. Those of a maker that was killed are removed by the
/// next AtomicFile of the same path.
class AtomicFile {
 public:
  /// Sets the space aside where the file system can, so that a full disk shows at once.
  AtomicFile(const std::string& path, size_t bytes);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  /// Never 0.
  uint64_t token() const { return token_; }
  /// For writing, in any process that sees the directory. The writer must flush it.
  static std::shared_ptr<File> open_draft(const std::string& path, uint64_t token);

  /// Returns when the new file and its name are on the disk. It has the old one's permissions.
  void commit();

 private:
  void remove_abandoned_drafts() const;
  void create_draft();

  std::filesystem::path target_;
  std::optional<struct stat> old_;
  uint64_t token_ = 0;
  std::filesystem::path draft_path_;  ///< Empty once committed.
  Descriptor draft_;
};

}  // namespace oneside::io
