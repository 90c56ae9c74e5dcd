#include "io/file.hpp"

#include <fcntl.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <sys/ioctl.h>
#include <sys/vfs.h>

#include <algorithm>
#include <filesystem>

#include "io/failure.hpp"
#include "platform/units.hpp"

namespace oneside::io {
namespace {

// Copies may take 1/16 of the process's descriptors, and with the alternates 1/8.
constexpr unsigned kCopyDivisor = 16;
constexpr unsigned kAlternateDivisor = 8;

/// The flags with which a file is opened again.
constexpr int kReopenFlags = O_ACCMODE | O_SYNC | O_NOATIME | O_DIRECT;

std::string link_to(int descriptor) { return fmt::format("/proc/self/fd/{}", descriptor); }

bool is_on_remote_file_system(int descriptor) {
  constexpr uint32_t kinds[] = {NFS_SUPER_MAGIC, CIFS_SUPER_MAGIC, SMB2_SUPER_MAGIC,
                                FUSE_SUPER_MAGIC, V9FS_MAGIC};
  struct statfs system {};
  return ::fstatfs(descriptor, &system) == 0 &&
         std::ranges::count(kinds, static_cast<uint32_t>(system.f_type)) != 0;
}

}  // namespace

File::File(int descriptor, std::string name)
    : name_(std::move(name)),
      flags_(checked(::fcntl(descriptor, F_GETFL), "examine the file")),
      remote_(is_on_remote_file_system(descriptor)),
      descriptor_(descriptor) {
  checked(::fstat(descriptor, &status_), "examine the file");
  if (!is_seekable(status_)) {
    throw Failure::of_system(S_ISDIR(status_.st_mode) ? EISDIR : ESPIPE, "use " + name_);
  }
}

File::File(Descriptor descriptor, std::string name) : File(descriptor.get(), std::move(name)) {
  own_ = std::move(descriptor);
}

File::File(int descriptor) : File(descriptor, fmt::format("descriptor {}", descriptor)) {
  borrowed_ = true;
  if (ExtraDescriptor::fits_in(kCopyDivisor)) stop_borrowing();
  std::error_code unknown;
  if (borrowed_) path_ = std::filesystem::read_symlink(link_to(descriptor), unknown);
}

std::shared_ptr<File> File::open(const std::string& path, int flags) {
  const std::string action = "open " + path;
  // Opening a pipe would wait for its other end.
  Descriptor file(checked(::open(path.c_str(), flags | O_CLOEXEC | O_NONBLOCK), action));
  checked(::fcntl(file.get(), F_SETFL, flags), action);
  return std::make_shared<File>(std::move(file), path);
}

bool File::is_open_as(int descriptor) const {
  constexpr int kAccess = O_ACCMODE | O_APPEND | O_PATH;
  struct stat now {};
  return ::fstat(descriptor, &now) == 0 && is(now) &&
         (::fcntl(descriptor, F_GETFL) & kAccess) == (flags_ & kAccess);
}

/// Takes `descriptor` in place of the program's if it is this file's.
void File::keep(Descriptor descriptor) const {
  ExtraDescriptor extra(std::move(descriptor));
  if (!is_open_as(extra.get())) return;
  kept_ = std::move(extra);
  descriptor_ = kept_.get();
  borrowed_ = false;
}

void File::stop_borrowing() {
  if (!borrowed_) return;
  const std::scoped_lock lock(in_use_, reopening_);
  if (borrowed_) keep(Descriptor(::fcntl(descriptor_, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)));
}

int File::descriptor() const {
  if (!borrowed_ || is_open_as(descriptor_)) return descriptor_;
  const std::lock_guard lock(reopening_);
  if (struct stat there{}; borrowed_ && ::stat(path_.c_str(), &there) == 0 && is(there)) {
    keep(Descriptor(::open(path_.c_str(), (flags_ & kReopenFlags) | O_CLOEXEC)));
  }
  if (!borrowed_) return descriptor_;
  throw Failure(EBADF, fmt::format("{} was closed, and {} cannot be opened again; close a file "
                                   "only after deregistering it",
                                   name_, path_));
}

IoMode File::mode() const { return (flags_ & O_DIRECT) != 0 ? IoMode::direct : IoMode::buffered; }

void File::require_access(Direction direction) const {
  const bool reads = direction == Direction::read;
  if ((flags_ & O_ACCMODE) != (reads ? O_WRONLY : O_RDONLY)) return;
  throw Failure(EBADF, fmt::format("{} is not open for {}", name_, reads ? "reading" : "writing"));
}

bool File::is(const struct stat& other) const {
  return other.st_dev == status_.st_dev && other.st_ino == status_.st_ino;
}

std::optional<size_t> File::size() const {
  if (S_ISCHR(status_.st_mode)) return std::nullopt;
  const std::shared_lock lock(in_use_);
  if (uint64_t bytes = 0; S_ISBLK(status_.st_mode)) {
    checked(::ioctl(descriptor(), BLKGETSIZE64, &bytes), "find the device's size");
    return bytes;
  }
  struct stat now {};
  checked(::fstat(descriptor(), &now), "find the file's size");
  return now.st_size;
}

bool File::has_alternate() {
  std::call_once(alternate_opened_, [&] {
    if (S_ISCHR(status_.st_mode) || !ExtraDescriptor::fits_in(kAlternateDivisor)) return;
    const std::shared_lock lock(in_use_);
    if (!is_open_as(descriptor_)) return;
    const int flags = (flags_ & kReopenFlags) ^ O_DIRECT;
    alternate_ =
        ExtraDescriptor(Descriptor(::open(link_to(descriptor_).c_str(), flags | O_CLOEXEC)));
  });
  return static_cast<bool>(alternate_);
}

int File::descriptor_for(IoMode wanted) {
  return wanted != mode() && has_alternate() ? alternate_.get() : descriptor();
}

/// `call` takes a descriptor, and returns a count or minus an errno.
template <class SystemCall>
ssize_t File::call_in_mode(IoMode wanted, SystemCall call) {
  if (wanted != mode() && has_alternate()) return call(alternate_.get());
  if (wanted == IoMode::direct || mode() == IoMode::buffered) {
    const std::shared_lock lock(in_use_);
    return call(descriptor());
  }
  // Parts of pages have no other way, so the one descriptor drops O_DIRECT meanwhile.
  const std::lock_guard lock(in_use_);
  const int only = descriptor();
  ssize_t result = -EINVAL;
  // A forked process shares the flags, and may put them back too soon.
  for (int tries = 0; tries < 100 && result == -EINVAL; ++tries) {
    ::fcntl(only, F_SETFL, flags_ & ~O_DIRECT);
    result = call(only);
  }
  ::fcntl(only, F_SETFL, flags_);
  return result;
}

template <class SystemCall>
size_t File::move(SystemCall call, const char* verb, size_t bytes, size_t offset, IoMode mode) {
  size_t done = 0;
  while (done < bytes) {
    const ssize_t moved = call_in_mode(mode, [&](int descriptor) {
      const ssize_t result = call(descriptor, done);
      return result >= 0 ? result : -errno;
    });
    const auto number = static_cast<int>(-moved);
    if (moved == 0) break;
    if (moved > 0) {
      done += moved;
    } else if (mode == IoMode::direct && (number == EINVAL || number == EFAULT)) {
      mode = IoMode::buffered;  // It wants more alignment, or cannot pin this memory.
    } else if (number != EINTR) {
      throw Failure::of_system(number, fmt::format("{} {} at byte {}", verb, name_, offset + done));
    }
  }
  return done;
}

size_t File::read(char* to, size_t bytes, size_t offset, IoMode mode) {
  const auto call = [=](int descriptor, size_t done) {
    return ::pread(descriptor, to + done, bytes - done, offset + done);
  };
  return move(call, "read", bytes, offset, mode);
}

void File::write(const char* from, size_t bytes, size_t offset, IoMode mode) {
  const auto write_part = [&](size_t begin, size_t end, IoMode by) {
    const auto call = [=](int descriptor, size_t done) {
      return ::pwrite(descriptor, from + begin + done, end - begin - done, offset + begin + done);
    };
    if (move(call, "write", end - begin, offset + begin, by) < end - begin) {
      throw Failure::of_system(ENOSPC, "write " + name_);
    }
  };
  if (mode == IoMode::buffered) return write_part(0, bytes, mode);
  const size_t head = std::min(bytes, round_up(offset, page_size()) - offset);
  const size_t tail = bytes - (bytes - head) % page_size();
  write_part(0, head, IoMode::buffered);
  write_part(head, tail, IoMode::direct);
  write_part(tail, bytes, IoMode::buffered);
}

void File::flush() {
  const std::string action = "write " + name_;
  checked(::fdatasync(descriptor()), action);
}

}  // namespace oneside::io
