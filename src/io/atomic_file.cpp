#include "io/atomic_file.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/random.h>
#include <sys/resource.h>

#include "io/failure.hpp"

namespace oneside::io {
namespace {

namespace fs = std::filesystem;

constexpr size_t kTokenDigits = 16;

/// What `path` names in the end, whether or not that exists.
fs::path follow_links(const std::string& path) {
  constexpr int kMostLinks = 40;
  fs::path followed = path.starts_with('/') || path.empty() ? path : "./" + path;
  for (int links = 0; links < kMostLinks; ++links) {
    std::error_code no_link;
    const fs::path next = fs::read_symlink(followed, no_link);
    if (no_link) return followed;
    followed = followed.parent_path() / next;
  }
  throw Failure::of_system(ELOOP, "write " + path);
}

/// The name is cut so that a temporary file's fits wherever the target's does.
std::string temp_prefix(const fs::path& target) {
  return fmt::format(".{}.oneside-", target.filename().string().substr(0, 200));
}

fs::path temp_path(const fs::path& target, uint64_t token) {
  return target.parent_path() / fmt::format("{}{:0{}x}", temp_prefix(target), token, kTokenDigits);
}

std::optional<struct stat> examine_old(const fs::path& target) {
  const std::string action = "replace " + target.string();
  struct stat old {};
  if (::stat(target.c_str(), &old) != 0) {
    if (errno == ENOENT && target.has_filename()) return std::nullopt;
    throw Failure::of_system(errno, action);
  }
  if (S_ISDIR(old.st_mode)) throw Failure::of_system(EISDIR, action);
  if (!S_ISREG(old.st_mode))
    throw Failure(EINVAL, "cannot " + action + ": it is not a regular file");
  checked(::faccessat(AT_FDCWD, target.c_str(), W_OK, AT_EACCESS), action);
  return old;
}

/// Returns an errno, or 0.
int preallocate(const Descriptor& file, size_t bytes) {
  // Past this limit, fallocate would kill the process with SIGXFSZ.
  if (rlimit limit{}; ::getrlimit(RLIMIT_FSIZE, &limit) == 0 && bytes > limit.rlim_cur)
    return EFBIG;
  if (bytes == 0 || ::fallocate(file.get(), 0, 0, bytes) == 0) return 0;
  return errno == ENOSPC || errno == EDQUOT || errno == EFBIG ? errno : 0;
}

}  // namespace

AtomicFile::AtomicFile(const std::string& path, size_t bytes)
    : target_(follow_links(path)), old_(examine_old(target_)) {
  failure_of([this] { remove_abandoned_temps(); });  // The directory need not be readable.
  create_temp();
  if (const int number = preallocate(temp_, bytes); number != 0) {
    ::unlink(temp_path_.c_str());
    throw Failure::of_system(number, fmt::format("allocate {} bytes for {}", bytes, path));
  }
}

AtomicFile::~AtomicFile() {
  if (!temp_path_.empty()) ::unlink(temp_path_.c_str());
}

void AtomicFile::remove_abandoned_temps() const {
  const std::string prefix = temp_prefix(target_);
  for (const fs::path& path : fs::directory_iterator(target_.parent_path())) {
    const std::string name = path.filename();
    if (!name.starts_with(prefix) || name.size() != prefix.size() + kTokenDigits) continue;
    const Descriptor temp(::open(path.c_str(), O_WRONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
    if (temp && ::flock(temp.get(), LOCK_EX | LOCK_NB) == 0) ::unlink(path.c_str());
  }
}

void AtomicFile::create_temp() {
  const std::string action = "create a file beside " + target_.string();
  const mode_t mode = old_ ? S_IRUSR | S_IWUSR : DEFFILEMODE;
  // Until it is locked, another save can take it for abandoned and remove it.
  for (struct stat status{}; status.st_nlink == 0;) {
    checked(::getentropy(&token_, sizeof token_), action);
    token_ |= 1;
    temp_path_ = temp_path(target_, token_);
    temp_ = Descriptor(
        checked(::open(temp_path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode), action));
    while (::flock(temp_.get(), LOCK_EX) != 0 && errno == EINTR) {
    }
    checked(::fstat(temp_.get(), &status), action);
  }
}

std::shared_ptr<File> AtomicFile::open_temp(const std::string& path, uint64_t token) {
  Descriptor temp(::open(temp_path(follow_links(path), token).c_str(), O_WRONLY | O_CLOEXEC));
  const int number = errno;
  if (temp) return std::make_shared<File>(std::move(temp), path);
  if (number != ENOENT) throw Failure::of_system(number, "write " + path);
  throw Failure(number, fmt::format("cannot see the new {} that the team's first PE has begun; "
                                    "give all PEs one path, on a file system that they share",
                                    path));
}

void AtomicFile::commit() {
  const std::string action = "replace " + target_.string();
  if (old_) {
    // Only root may give a file away, but its group's members may keep it in the group.
    if (::fchown(temp_.get(), old_->st_uid, old_->st_gid) != 0) {
      std::ignore = ::fchown(temp_.get(), -1, old_->st_gid);
    }
    ::fchmod(temp_.get(), old_->st_mode & ACCESSPERMS);
  }
  checked(::fsync(temp_.get()), action);
  checked(::rename(temp_path_.c_str(), target_.c_str()), action);
  temp_path_.clear();
  const Descriptor directory(::open(target_.parent_path().c_str(), O_RDONLY | O_CLOEXEC));
  // Some file systems cannot flush a directory, and need not.
  if (directory && ::fsync(directory.get()) != 0 && errno != EINVAL) {
    throw Failure::of_system(errno, action);
  }
}

}  // namespace oneside::io
