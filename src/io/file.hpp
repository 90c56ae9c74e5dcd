#pragma once

#include <sys/stat.h>

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <shared_mutex>
#include <string>

#include "io/extra_descriptor.hpp"
#include "platform/descriptor.hpp"
#include "platform/mapping.hpp"

namespace oneside::io {

inline size_t page_start(size_t offset) { return offset - offset % page_size(); }

/// Whether it is a regular file or a device.
inline bool is_seekable(const struct stat& status) {
  return S_ISREG(status.st_mode) || S_ISBLK(status.st_mode) || S_ISCHR(status.st_mode);
}

enum class Direction { read, write };

/// Through the page cache, or past it with O_DIRECT.
enum class IoMode { buffered, direct };

/// An open file that any thread can read and write in either mode, whichever it was opened for.
/// Where direct I/O is not available, it falls back to buffered. Failures throw Failure.
class File {
 public:
  /// `name` is for messages.
  File(Descriptor descriptor, std::string name);
  /// For a descriptor that stays the program's. It is copied while the process can spare that, and
  /// else borrowed. If the program closes a borrowed one, the file is opened again by its path.
  explicit File(int descriptor);
  static std::shared_ptr<File> open(const std::string& path, int flags);

  /// For when the program is about to close its descriptor, and transfers are still under way.
  void stop_borrowing();

  int descriptor() const;
  /// The mode that it was opened for.
  IoMode mode() const;
  /// Throws unless it was opened for that.
  void require_access(Direction direction) const;
  /// Whether another node can change it behind this one's page cache.
  bool is_remote() const { return remote_; }
  /// Whether `other` describes this very file.
  bool is(const struct stat& other) const;
  /// Nothing for a character device.
  std::optional<size_t> size() const;

  /// Reads less only at the end of the file. In direct mode, all three must be multiples of
  /// the page size, and the rest of the last page may be overwritten.
  size_t read(char* to, size_t bytes, size_t offset, IoMode mode);
  /// Writes all or throws. In direct mode, `from` and `offset` must be equally far into a
  /// page; parts of pages are buffered.
  void write(const char* from, size_t bytes, size_t offset, IoMode mode);
  /// Returns when what was written is on the disk.
  void flush();

  /// Whether it has a descriptor for the mode that it was not opened for.
  bool has_alternate();
  /// The descriptor for `mode`, or else the one that it was opened with.
  int descriptor_for(IoMode mode);

 private:
  File(int descriptor, std::string name);

  bool is_open_as(int descriptor) const;
  void keep(Descriptor descriptor) const;
  template <class SystemCall>
  ssize_t call_in_mode(IoMode mode, SystemCall call);
  template <class SystemCall>
  size_t move(SystemCall call, const char* verb, size_t bytes, size_t offset, IoMode mode);

  std::string name_;
  int flags_;
  struct stat status_ {};
  bool remote_ = false;
  std::string path_;  ///< Of a borrowed descriptor.

  /// Shared for a system call; held alone to change the descriptor or its flags.
  mutable std::shared_mutex in_use_;
  mutable std::mutex reopening_;
  mutable std::atomic<bool> borrowed_ = false;
  mutable std::atomic<int> descriptor_;  ///< The program's, or one of the next two.
  Descriptor own_;
  mutable ExtraDescriptor kept_;
  std::once_flag alternate_opened_;
  ExtraDescriptor alternate_;  ///< For the other mode.
};

}  // namespace oneside::io
