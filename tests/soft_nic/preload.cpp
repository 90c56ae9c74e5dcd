// Stands between a program and the C library: shows it the job's RDMA devices in place of the
// machine's, and hands calls on their files to the model.
#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <linux/netlink.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <string_view>

#include "nic.hpp"
#include "settings.hpp"

namespace {

constexpr std::string_view kDeviceFile = "/dev/infiniband/uverbs";

/// Callers may pass null where the C library's headers say that they do not.
std::string_view name_of(const char* path) {
  const char* volatile unchecked = path;
  return unchecked == nullptr ? "" : path;
}

bool is_about_rdma(std::string_view path) {
  if (path.starts_with("/dev/")) return path.starts_with("/dev/infiniband");
  return path.starts_with("/sys/") &&
         (path.find("/infiniband") != path.npos || path.starts_with("/sys/module/nvidia_peermem") ||
          path.starts_with("/sys/kernel/mm/memory_peers"));
}

/// A path, moved into the job's directory if it is about RDMA.
class Moved {
 public:
  explicit Moved(const char* path) : path_(path) {
    if (!is_about_rdma(name_of(path))) return;
    std::snprintf(buffer_, sizeof buffer_, "%s%s", soft_nic::job_directory(), path);
    path_ = buffer_;
  }
  operator const char*() const { return path_; }

 private:
  const char* path_;
  char buffer_[512];
};

int result_of(int error_number) {
  if (error_number == 0) return 0;
  errno = error_number;
  return -1;
}

int opened(const char* path, int fd) {
  if (fd < 0 || !name_of(path).starts_with(kDeviceFile)) return fd;
  const int error_number = soft_nic::open_context(fd, std::atoi(path + kDeviceFile.size()));
  if (error_number == 0) return fd;
  ::close(fd);
  return result_of(error_number);
}

template <class Limit>
int memlock_limit(Limit* limit) {
  limit->rlim_cur = limit->rlim_max = soft_nic::settings().memlock;
  return 0;
}

/// A bad setting ends the program at once, and the program may clear its environment later.
__attribute__((constructor)) void read_environment() {
  soft_nic::job_directory();
  soft_nic::settings();
}

}  // namespace

/// The function that `name` would be without this library.
#define NEXT(name)                                                          \
  [] {                                                                      \
    static void* next = nullptr;                                            \
    if (__atomic_load_n(&next, __ATOMIC_RELAXED) == nullptr) {              \
      __atomic_store_n(&next, ::dlsym(RTLD_NEXT, #name), __ATOMIC_RELAXED); \
    }                                                                       \
    return reinterpret_cast<decltype(&::name)>(next);                       \
  }()

#define LAST_ARGUMENT(Type, before)          \
  va_list arguments;                         \
  va_start(arguments, before);               \
  const auto last = va_arg(arguments, Type); \
  va_end(arguments)

#define OPEN(name, name_at)                                                      \
  int name(const char* path, int flags, ...) {                                   \
    LAST_ARGUMENT(mode_t, flags);                                                \
    return opened(path, NEXT(name)(Moved(path), flags, last));                   \
  }                                                                              \
  int name_at(int directory, const char* path, int flags, ...) {                 \
    LAST_ARGUMENT(mode_t, flags);                                                \
    return opened(path, NEXT(name_at)(directory, Moved(path), flags, last));     \
  }                                                                              \
  int __##name##_2(const char* path, int flags) { return name(path, flags, 0); } \
  int __##name_at##_2(int directory, const char* path, int flags) {              \
    return name_at(directory, path, flags, 0);                                   \
  }

#define MAP(name)                                                                                 \
  void* name(void* address, size_t bytes, int access, int flags, int fd, off_t offset) noexcept { \
    if (!soft_nic::is_context(fd)) return NEXT(name)(address, bytes, access, flags, fd, offset);  \
    return result_of(soft_nic::map_context(fd, bytes, offset, address)) == 0 ? address            \
                                                                             : MAP_FAILED;        \
  }

/// Defines a function that has a parameter `path`, and only moves that.
#define MOVE(Result, name, parameters, ...) \
  Result name parameters {                  \
    const Moved moved(path);                \
    return NEXT(name)(__VA_ARGS__);         \
  }

#pragma GCC visibility push(default)
extern "C" {

OPEN(open, openat)
OPEN(open64, openat64)
MAP(mmap)
MAP(mmap64)

// clang-format off
MOVE(FILE*, fopen, (const char* path, const char* mode), moved, mode)
MOVE(FILE*, fopen64, (const char* path, const char* mode), moved, mode)
MOVE(DIR*, opendir, (const char* path), moved)
MOVE(int, scandir, (const char* path, dirent*** list, int (*keep)(const dirent*), int (*order)(const dirent**, const dirent**)), moved, list, keep, order)
MOVE(int, stat, (const char* path, struct stat* to) noexcept, moved, to)
MOVE(int, stat64, (const char* path, struct stat64* to) noexcept, moved, to)
MOVE(int, lstat, (const char* path, struct stat* to) noexcept, moved, to)
MOVE(int, lstat64, (const char* path, struct stat64* to) noexcept, moved, to)
MOVE(int, fstatat, (int at, const char* path, struct stat* to, int flags) noexcept, at, moved, to, flags)
MOVE(int, fstatat64, (int at, const char* path, struct stat64* to, int flags) noexcept, at, moved, to, flags)
MOVE(int, statx, (int at, const char* path, int flags, unsigned mask, struct statx* to) noexcept, at, moved, flags, mask, to)
MOVE(int, access, (const char* path, int mode) noexcept, moved, mode)
MOVE(int, faccessat, (int at, const char* path, int mode, int flags) noexcept, at, moved, mode, flags)
MOVE(ssize_t, readlink, (const char* path, char* to, size_t room) noexcept, moved, to, room)
MOVE(ssize_t, readlinkat, (int at, const char* path, char* to, size_t room) noexcept, at, moved, to, room)
MOVE(char*, realpath, (const char* path, char* to) noexcept, moved, to)
// clang-format on

char* __realpath_chk(const char* path, char* to, size_t) noexcept { return realpath(path, to); }

// For libraries that were built against glibc before 2.33, as conda's are.
int __xstat(int, const char* path, struct stat* to) { return stat(path, to); }
int __xstat64(int, const char* path, struct stat64* to) { return stat64(path, to); }
int __lxstat(int, const char* path, struct stat* to) { return lstat(path, to); }
int __lxstat64(int, const char* path, struct stat64* to) { return lstat64(path, to); }

int ioctl(int fd, unsigned long request, ...) noexcept {
  LAST_ARGUMENT(void*, request);
  if (!soft_nic::is_context(fd)) return NEXT(ioctl)(fd, request, last);
  return result_of(soft_nic::control_context(fd, request, last));
}

int close(int fd) {
  if (soft_nic::is_context(fd)) soft_nic::close_context(fd);
  return NEXT(close)(fd);
}

// libibverbs would ask the kernel for its devices this way before it looks in sysfs.
int socket(int domain, int type, int protocol) noexcept {
  if (domain == AF_NETLINK && protocol == NETLINK_RDMA) return result_of(EPROTONOSUPPORT);
  return NEXT(socket)(domain, type, protocol);
}

int getrlimit(__rlimit_resource_t resource, rlimit* limit) noexcept {
  return resource == RLIMIT_MEMLOCK ? memlock_limit(limit) : NEXT(getrlimit)(resource, limit);
}

int getrlimit64(__rlimit_resource_t resource, rlimit64* limit) noexcept {
  return resource == RLIMIT_MEMLOCK ? memlock_limit(limit) : NEXT(getrlimit64)(resource, limit);
}

}  // extern "C"
#pragma GCC visibility pop
