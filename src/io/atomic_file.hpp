#pragma once

#include <filesystem>

#include "io/file.hpp"

namespace oneside::io {

/// A new file that takes the place of a path all at once, or not at all. Until then it is a hidden
/// temporary file in the same directory, which other processes can fill. Symbolic links are
/// followed.
///
/// The temporary file is locked while its creator lives. One whose creator was killed is removed by
/// the next AtomicFile of the same path.
class AtomicFile {
 public:
  /// Preallocates the space where the file system can, so that a full disk shows at once.
  AtomicFile(const std::string& path, size_t bytes);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  /// Of the temporary file, for writing in this process.
  int descriptor() const { return temp_.get(); }

  /// Never 0.
  uint64_t token() const { return token_; }
  /// For writing, in any process that sees the directory. The writer must flush it.
  static std::shared_ptr<File> open_temp(const std::string& path, uint64_t token);

  /// Returns when the new file and its name are on the disk. It has the old one's permissions.
  void commit();

 private:
  void remove_abandoned_temps() const;
  void create_temp();

  std::filesystem::path target_;
  std::optional<struct stat> old_;
  uint64_t token_ = 0;
  std::filesystem::path temp_path_;  ///< Empty once committed.
  Descriptor temp_;
};

}  // namespace oneside::io
